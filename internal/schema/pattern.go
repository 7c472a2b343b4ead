package schema

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
)

// patternTimeout bounds one backtracking match, and also all of them in one pass over a value.
const patternTimeout = 250 * time.Millisecond

// pattern runs in linear time on Go's engine, unless it needs lookarounds or the like.
type pattern struct {
	source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

func newPattern(source string) (*pattern, error) {
	if linear, err := regexp.Compile(source); err == nil {
		return &pattern{source: source, linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = patternTimeout
	return &pattern{source: source, backtracking: backtracking}, nil
}

func (p *pattern) String() string { return p.source }

// MatchString counts running out of time as no match.
func (p *pattern) MatchString(s string) bool {
	if p.linear != nil {
		return p.linear.MatchString(s)
	}
	ok, err := p.backtracking.MatchString(s)
	return ok && err == nil
}

func (c *compiler) compilePattern(n *node, source string, keys ...string) *pattern {
	p, err := newPattern(source)
	if err != nil {
		c.report(n, keys, fmt.Sprintf("invalid pattern: %v", err), "")
	}
	return p
}

func (w *walker) matches(p *pattern, s string) bool {
	if p.linear != nil {
		return p.MatchString(s)
	}
	if w.refusal != "" {
		return false
	}
	start := time.Now()
	ok, err := p.backtracking.MatchString(s)
	if w.backtracking += time.Since(start); err != nil || w.backtracking > patternTimeout {
		w.refuse("takes too long to match against the pattern "+shorten(p.source), nil)
		return false
	}
	return ok
}

package schema

import (
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
)

// patternTimeout bounds one backtracking match, and also all of them in one pass over a value.
const patternTimeout = 250 * time.Millisecond

// Pattern is a compiled regular expression. It runs in linear time on Go's engine, unless it needs lookarounds or the like.
type Pattern struct {
	Source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

func newPattern(source string) (*Pattern, error) {
	if linear, err := regexp.Compile(source); err == nil {
		return &Pattern{Source: source, linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = patternTimeout
	return &Pattern{Source: source, backtracking: backtracking}, nil
}

func (p *Pattern) String() string { return p.Source }

// Backtracks reports whether p has syntax that Go's engine lacks.
func (p *Pattern) Backtracks() bool { return p != nil && p.linear == nil }

// MatchString counts running out of time as no match.
func (p *Pattern) MatchString(s string) bool {
	if p.linear != nil {
		return p.linear.MatchString(s)
	}
	ok, err := p.backtracking.MatchString(s)
	return ok && err == nil
}

func (c *compiler) compilePattern(n *Node, source string, keys ...string) *Pattern {
	p, err := newPattern(source)
	if err != nil {
		c.report(n, keys, fmt.Sprintf("invalid pattern: %v", err), "")
	}
	return p
}

// Matches reports whether s matches p. It stops the walk once backtracking has taken too long in total.
func (w *Walker) Matches(p *Pattern, s string) bool {
	if p.linear != nil && w.ctx == nil {
		return p.MatchString(s)
	}
	if p.linear != nil {
		ok, err := Match(w.ctx, p.linear, s)
		return !w.interrupt(err) && ok
	}
	if w.Stopped != "" {
		return false
	}
	start := time.Now()
	ok, err := p.backtracking.MatchString(s)
	w.backtracking += time.Since(start)
	if err != nil || w.backtracking > patternTimeout {
		w.stop("takes too long to match against the pattern " + shorten(p.Source))
		return false
	}
	return ok
}

// longText is the most text in one value that a library matches against patterns with nothing to bound its time.
const longText = 64 << 10

// textMatch is one text and the source of one pattern.
type textMatch struct{ source, text string }

// noteMatch is told that a library may match a text against a pattern, and whether another keyword refuses it anyway.
func (w *Walker) noteMatch(p *Pattern, text string, refused bool) {
	if w.matchesAhead {
		w.Matches(p, text)
		return
	}
	w.patternBytes += len(text)
	if len(text) <= longText {
		return
	}
	if w.longMatches == nil {
		w.longMatches = map[textMatch]bool{}
	}
	key := textMatch{p.Source, text}
	w.longMatches[key] = w.longMatches[key] || !refused
}

// matchAhead carries out every match that gojsonschema may, and reports whether they ended in time. That library takes
// no other engine and can't be stopped, so it is given only work that has just been done once.
func (w *Walker) matchAhead(n *Node, plain any) bool {
	ahead := Walker{Steps: math.MaxInt, ctx: w.ctx, matchesAhead: true}
	ahead.checkCost(n, plain, nil)
	return !w.interrupt(ahead.err)
}

// walkerPattern is a pattern that a library matches on behalf of one pass.
type walkerPattern struct {
	*Pattern
	walker *Walker
}

// MatchString lets a text pass unread if a cheaper keyword refuses it.
func (p walkerPattern) MatchString(s string) bool {
	if matters, noted := p.walker.longMatches[textMatch{p.Source, s}]; noted && !matters {
		return true
	}
	return p.walker.Matches(p.Pattern, s)
}

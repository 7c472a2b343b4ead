package schema

import (
	"context"
	"io"
	"regexp"
	"strings"
)

// shortText is the most text that a pattern is given in one go.
const shortText = 256

// Match is re.MatchString, but stops when ctx ends. Go's engine is linear, yet can take a microsecond for each byte.
func Match(ctx context.Context, re *regexp.Regexp, text string) (bool, error) {
	if len(text) <= shortText {
		return re.MatchString(text), ctx.Err()
	}
	// The engine skips ahead to a literal prefix only in a string, so that is done for it here.
	if prefix, _ := re.LiteralPrefix(); prefix != "" && !strings.Contains(re.String(), "^") && !strings.Contains(re.String(), `\A`) {
		start := strings.Index(text, prefix)
		if start < 0 {
			return false, ctx.Err()
		}
		text = text[start:]
	}
	found := re.MatchReader(&contextReader{ctx, *strings.NewReader(text)})
	return found, ctx.Err()
}

// contextReader is text that ends early when its context does.
type contextReader struct {
	ctx  context.Context
	text strings.Reader
}

func (r *contextReader) ReadRune() (rune, int, error) {
	// A character has up to four bytes, so no text can step over this check.
	if r.text.Len()%shortText < 4 && r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}

package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// patternCost is about what compiling a pattern takes for each of its bytes.
const patternCost = 256

// matches takes the scope, the text, and a pattern that may be compiled. Unlike expr's own, it ends with the context.
func matches(args ...any) any {
	s, text, pattern := args[0].(*Scope), args[1], args[2]
	if text == nil || pattern == nil {
		return false
	}
	re, compiled := pattern.(*regexp.Regexp)
	if !compiled {
		// It is garbage after the match, so a loop pays for it once.
		cost := patternCost * len(pattern.(string))
		s.charge(max(cost-s.patternRoom, 0))
		s.patternRoom = max(cost, s.patternRoom)
		re = must(regexp.Compile(pattern.(string)))
	}
	if binary, ok := text.([]byte); ok {
		text = string(binary)
	}
	return must(schema.Match(s.ctx, re, text.(string)))
}

// splitter is split or splitAfter, charged ahead, since the pieces can take 48 times as much as the text.
func splitter(split func(text, separator string, n int) []string) function {
	return function{arity: variadic, selfCharged: true, call: func(s *Scope, args []any) any {
		text, separator, most := args[0].(string), args[1].(string), -1
		pieces := strings.Count(text, separator) + 1
		if len(args) > 2 {
			most = needInt(args[2])
		}
		if most >= 0 {
			pieces = min(pieces, most)
		}
		s.charge(3 * protocol.ListSize(pieces))
		return protocol.Items(split(text, separator, most))
	}}
}

// sliceText slices by characters, as len counts them.
func sliceText(text string, b bounds) string {
	from, to := b.within(utf8.RuneCountInString(text))
	start := byteOffset(text, from)
	part := text[start : start+byteOffset(text[start:], to-from)]
	if !utf8.ValidString(part) {
		return string([]rune(part)) // which has U+FFFD for each bad byte
	}
	return strings.Clone(part) // so that a short part does not keep a long text
}

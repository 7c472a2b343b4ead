package replay

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// comparison measures how far a call is from a pattern: up to 1 for each value that differs.
type comparison struct {
	distance float64
	// equal counts the texts, numbers, booleans and nulls that fit.
	equal           int
	masked, partial bool
	detail          detail
	differences     []Difference
}

// detail is how much a comparison finds out.
type detail int

const (
	// fits needs only to know whether the distance is zero.
	fits detail = iota
	measures
	// explains also lists the differences.
	explains
)

func compare(p Pattern, params map[string]any, d detail) comparison {
	c := comparison{masked: p.Masked, partial: p.Partial, detail: d}
	c.compareMaps("", p.Params, params)
	return c
}

// absent stands for the value of a key that one side lacks.
type absent struct{}

func (c *comparison) compare(path string, wanted, sent any) {
	switch want := wanted.(type) {
	case map[string]any:
		if got, ok := sent.(map[string]any); ok {
			c.compareMaps(path, want, got)
			return
		}
	case []any:
		if got, ok := sent.([]any); ok && len(got) == len(want) {
			for i := range want {
				c.compare(fmt.Sprintf("%s[%d]", path, i), want[i], got[i])
			}
			return
		}
	case string:
		if got, ok := sent.(string); ok {
			if got == want || c.masked && fitsMasked(want, got) {
				c.equal++
			} else {
				c.note(path, want, got, c.textDistance(want, got))
			}
			return
		}
	default:
		if sameScalar(wanted, sent) {
			c.equal++
			return
		}
	}
	c.note(path, wanted, sent, 1)
}

func sameScalar(wanted, sent any) bool {
	switch sent.(type) {
	case map[string]any, []any:
		return false
	}
	return protocol.SameValue(wanted, sent)
}

// fitsMasked lets only the stars of a mask match any text. A lone star is text, so it is hidden from Match.
func fitsMasked(wanted, sent string) bool {
	pattern := strings.NewReplacer(mask.Stars, "*", "*", "\xff").Replace(wanted)
	return protocol.Match(pattern, strings.ReplaceAll(sent, "*", "\xff"))
}

func (c *comparison) compareMaps(path string, wanted, sent map[string]any) {
	if path != "" {
		path += "."
	}
	extra := len(sent)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value, ok := sent[key]; ok {
			extra--
			c.compare(path+key, wanted[key], value)
		} else {
			c.note(path+key, wanted[key], absent{}, 1)
		}
	}
	if c.partial {
		return
	}
	// Counting is enough until the nearest is known, so a huge call is not read once for each pattern.
	c.distance += float64(extra)
	if c.detail == explains {
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			if _, ok := wanted[key]; !ok {
				c.note(path+key, absent{}, sent[key], 0)
			}
		}
	}
}

func (c *comparison) note(path string, wanted, sent any, distance float64) {
	c.distance += distance
	if c.detail == explains && len(c.differences) < maxDifferences {
		c.differences = append(c.differences, Difference{Path: protocol.Shorten(path, shownBytes), Sent: Brief(sent), Wanted: Brief(wanted)})
	}
}

// textDistance is the less, the more two texts that differ have in common.
func (c *comparison) textDistance(a, b string) float64 {
	if c.detail != measures {
		return 1
	}
	head, tail := SharedEnds(a, b)
	return 1 / (1 + max(float64(head+tail), sharedWords(a, b)))
}

// comparedBytes is how much of a text is searched for words.
const comparedBytes = 512

// sharedWords counts the bytes of the words of a that b has too, in any order and letter case.
func sharedWords(a, b string) (shared float64) {
	words := func(text string) iter.Seq[string] {
		return strings.FieldsFuncSeq(text[:min(len(text), comparedBytes)], func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	others := slices.Collect(words(b))
	for word := range words(a) {
		if slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(word, other) }) {
			shared += float64(len(word) + 1)
		}
	}
	return shared
}

// SharedEnds counts the bytes with which two texts both start, and the others with which they both end.
func SharedEnds[T string | []byte](a, b T) (head, tail int) {
	limit := min(len(a), len(b))
	for head < limit && a[head] == b[head] {
		head++
	}
	for head+tail < limit && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

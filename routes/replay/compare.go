package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// comparison measures how far a call is from a pattern: up to 1 for each value that differs.
type comparison struct {
	distance                 float64
	masked, partial, explain bool
	// differences is filled only with explain.
	differences []Difference
}

func compare(p Pattern, params map[string]any, explain bool) comparison {
	c := comparison{masked: p.Masked, partial: p.Partial, explain: explain}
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
			if got != want && (!c.masked || !fitsMasked(want, got)) {
				c.note(path, want, got, 1/(1+sharedEnds(want, got)))
			}
			return
		}
	default:
		if sameScalar(wanted, sent) {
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
	if c.explain {
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			if _, ok := wanted[key]; !ok {
				c.note(path+key, absent{}, sent[key], 0)
			}
		}
	}
}

func (c *comparison) note(path string, wanted, sent any, distance float64) {
	c.distance += distance
	if c.explain && len(c.differences) < maxDifferences {
		c.differences = append(c.differences, Difference{Path: protocol.Shorten(path, shownBytes), Sent: Brief(sent), Wanted: Brief(wanted)})
	}
}

// sharedEnds counts the bytes with which two texts both start or both end.
func sharedEnds(a, b string) float64 {
	head, tail, limit := 0, 0, min(len(a), len(b))
	for head < limit && a[head] == b[head] {
		head++
	}
	for head+tail < limit && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return float64(head + tail)
}

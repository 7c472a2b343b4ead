package steps

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// shownDifferences and shownBytes keep the error of a miss short.
const shownDifferences, shownBytes = 5, 200

// nearest finds the recorded call that differs from params only where a secret was masked, or else says what came closest.
func nearest(name string, calls []*recordedCall, params map[string]any) (*recordedCall, error) {
	if len(calls) == 0 {
		return nil, engine.Failf(protocol.CodeInvalidParams, "No call of %.200s was recorded", name)
	}
	var (
		best     *recordedCall
		shortest float64
	)
	for _, call := range calls {
		c := comparison{masked: call.masked}
		c.compare("", call.params, params)
		if best == nil || c.distance < shortest {
			best, shortest = call, c.distance
		}
	}
	if shortest == 0 {
		return best, nil
	}
	c := comparison{masked: best.masked, explain: true}
	c.compare("", best.params, params)
	miss := engine.Failf(protocol.CodeInvalidParams, "No recorded call of %.200s has these params. The nearest, on line %d, has %s: %s",
		name, best.at.Line, brief(best.params), strings.Join(c.differences, "; "))
	miss.Public = miss.Public.WithData(map[string]any{"nearest": best.params})
	return nil, miss
}

// comparison measures how far a call is from a recorded one: up to 1 for each value that differs.
type comparison struct {
	distance        float64
	masked, explain bool
	differences     []string
}

// absent stands for the value of a key that one side lacks.
type absent struct{}

func (c *comparison) compare(path string, recorded, sent any) {
	switch want := recorded.(type) {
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
		if sameScalar(recorded, sent) {
			return
		}
	}
	c.note(path, recorded, sent, 1)
}

func sameScalar(recorded, sent any) bool {
	switch sent.(type) {
	case map[string]any, []any:
		return false
	}
	return protocol.SameValue(recorded, sent)
}

// fitsMasked lets only the stars of a mask match any text. A lone star is text, so it is hidden from Match.
func fitsMasked(recorded, sent string) bool {
	pattern := strings.NewReplacer(mask.Stars, "*", "*", "\xff").Replace(recorded)
	return protocol.Match(pattern, strings.ReplaceAll(sent, "*", "\xff"))
}

func (c *comparison) compareMaps(path string, recorded, sent map[string]any) {
	if path != "" {
		path += "."
	}
	extra := len(sent)
	for _, key := range slices.Sorted(maps.Keys(recorded)) {
		if value, ok := sent[key]; ok {
			extra--
			c.compare(path+key, recorded[key], value)
		} else {
			c.note(path+key, recorded[key], absent{}, 1)
		}
	}
	// Counting is enough until the nearest is known, so a huge call is not read once for each recording.
	c.distance += float64(extra)
	if c.explain {
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			if _, ok := recorded[key]; !ok {
				c.note(path+key, absent{}, sent[key], 0)
			}
		}
	}
}

func (c *comparison) note(path string, recorded, sent any, distance float64) {
	c.distance += distance
	if c.explain && len(c.differences) < shownDifferences {
		c.differences = append(c.differences, fmt.Sprintf("%.200s is %s, but was %s", path, brief(sent), brief(recorded)))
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

func brief(v any) string {
	if v == (absent{}) {
		return "absent"
	}
	raw, _ := protocol.Marshal(v) // it was JSON
	return protocol.Shorten(string(raw), shownBytes)
}

package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/verify/shape"
)

// maxRelated bounds the answers of a route that each of its calls is seen beside.
const maxRelated = 50

// samples is the JSON in some answers that succeeded.
type samples struct {
	count             int
	structured, texts []any
	blocks            []string
}

func (s *samples) add(answers []answer) {
	for _, a := range answers {
		if a.failure != nil {
			continue
		}
		s.count, s.blocks = s.count+1, append(s.blocks, a.blocks...)
		if v, err := protocol.Decode(a.structured); err == nil {
			s.structured = append(s.structured, v)
		}
		for _, text := range a.texts {
			if v, err := protocol.Decode(text); err == nil {
				s.texts = append(s.texts, v)
			}
		}
	}
}

// compareAnswers reports how the live answers of a route differ from the recorded ones.
func (r *recordedRoute) compareAnswers(report *Report) {
	var allWas, allNow samples
	for _, c := range r.calls {
		if allWas.count < maxRelated {
			allWas.add(c.recorded)
		}
		if allNow.count < maxRelated {
			allNow.add(c.live)
		}
	}
	for _, c := range r.calls {
		add := func(level Level, path, format string, args ...any) {
			report.add(Finding{Level: level, Route: r.Name, Subject: r.subject(), Path: path, Message: fmt.Sprintf(format, args...), Place: c.place()})
		}
		c.compareFailures(add)
		var was, now samples
		was.add(c.recorded)
		now.add(c.live)
		switch {
		case now.count == 0:
		case was.count == 0:
			add(Note, "", "failed when it was recorded, and now succeeds")
		default:
			for _, change := range r.compareSuccesses(was, now, allWas, allNow) {
				add(levelOf(change.Drift), change.Path, "%s", change.Message)
			}
		}
	}
}

func (c *call) compareFailures(add func(level Level, path, format string, args ...any)) {
	isSuccess := func(a answer) bool { return a.failure == nil }
	succeeded, succeeds := slices.ContainsFunc(c.recorded, isSuccess), slices.ContainsFunc(c.live, isSuccess)
	for _, live := range c.live {
		f := live.failure
		switch {
		case f == nil:
		case slices.ContainsFunc(c.recorded, func(a answer) bool { return a.failure != nil && f.repeats(a.failure) }):
			if succeeded && !succeeds {
				add(Note, "", "fails as it once did in the recording, so its recorded success is not compared")
			}
		case f.isTransient():
			add(Unchecked, "", "%s", f.describe())
		case succeeded:
			add(Drift, "", "now fails with %s", f.describe())
		default:
			earlier := c.recorded[len(c.recorded)-1].failure
			add(levelOf(!earlier.isTransient() && !f.sameCodes(earlier)), "", "failed with %s, and now fails with %s", earlier.describe(), f.describe())
		}
	}
}

// compareSuccesses goes by structured content if that was recorded, since a text then only repeats it.
func (r *recordedRoute) compareSuccesses(was, now, allWas, allNow samples) []shape.Change {
	drift := func(path, message string) []shape.Change {
		return []shape.Change{{Path: path, Message: message, Drift: true}}
	}
	recordedBlock := func(block string) bool { return slices.Contains(was.blocks, block) }
	switch {
	case len(was.structured) == was.count && now.structured == nil:
		return drift("structuredContent", "is removed")
	case was.structured != nil:
		return shape.Compare(shape.Side{Own: was.structured, Related: allWas.structured}, shape.Side{Own: now.structured, Related: allNow.structured}, r.output)
	case was.blocks == nil || now.blocks == nil: // as for an empty list, from a server that gives a block for each item
		return nil
	case !slices.ContainsFunc(now.blocks, recordedBlock):
		return drift("", fmt.Sprintf("its content was %s, and is now %s", distinct(was.blocks), distinct(now.blocks)))
	case was.texts != nil && now.texts == nil:
		// A server that answers "Nothing found" in plain words does so for some params only.
		always := len(was.texts) >= was.count && allNow.texts == nil
		return []shape.Change{{Message: "its text was JSON, and no longer is", Drift: always}}
	}
	return shape.Compare(shape.Side{Own: was.texts, Related: allWas.texts}, shape.Side{Own: now.texts, Related: allNow.texts}, nil)
}

func distinct(blocks []string) string {
	return cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(blocks))), " and "), "of no type")
}

package record

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/replay"
)

// These bound the work for one changed answer, and the length of its list of writes.
const maxWrites, maxCauses, maxValues, maxValueBytes, maxComparedBytes = 256, 16, 32, 200, 256 << 10

// write is a successful call that may have changed something.
type write struct {
	route routeKey
	reply *recordedReply
	// call counts the calls of reply up to this one.
	call int
	// values are the texts and numbers in its params.
	values []string
}

// writeLog has the latest writes. Count is how many there have been.
type writeLog struct {
	latest []write
	count  int
}

func (l *writeLog) add(w write) {
	l.latest, l.count = append(l.latest[max(len(l.latest)+1-maxWrites, 0):], w), l.count+1
}

// since gives the writes that came once there had been count.
func (l *writeLog) since(count int) []write {
	return l.latest[max(len(l.latest)-(l.count-count), 0):]
}

// change is a call that got another answer than equal params got before.
type change struct {
	route routeKey
	// readOnly means that the route is known to change nothing. A server that says so of one says it of all.
	readOnly bool
	// values are the texts and numbers in its params.
	values        []string
	before, after *recordedReply
}

// suspect is a write that came between the two answers of a change.
type suspect struct {
	write
	// shared counts its values that the changed call has too, and shown the others that came or went in the answer.
	shared, shown int
	// showsText means that one of those is more than a number, which may well come or go by chance.
	showsText bool
}

func (s suspect) matched() int   { return s.shared + s.shown }
func (s suspect) unmatched() int { return len(s.values) - s.matched() }

// causes chooses the writes that may explain a change. Sure means that something besides their timing says so.
func (c change) causes(writes []write) (causes []suspect, sure bool) {
	if len(writes) == 0 {
		return nil, false
	}
	causes = c.suspects(writes)
	if likely := slices.DeleteFunc(slices.Clone(causes), func(s suspect) bool { return !c.explainedBy(s) }); len(likely) > 0 {
		causes, sure = likely, true
	}
	if sure && c.after.failed && !c.before.failed {
		// All that was in the answer has gone, so only the params tell: a deletion names the thing and little else.
		causes = keepBest(causes, func(s suspect) int { return s.shared - len(s.values) })
	}
	if sure && !c.readOnly {
		// With no hints, most suspects are reads that share an argument. The write has the most in common.
		causes = keepBest(causes, suspect.matched)
	}
	return causes[max(len(causes)-maxCauses, 0):], sure
}

// keepBest keeps the suspects with the highest score. There must be at least one.
func keepBest(suspects []suspect, score func(suspect) int) []suspect {
	best := score(slices.MaxFunc(suspects, func(a, b suspect) int { return score(a) - score(b) }))
	return slices.DeleteFunc(suspects, func(s suspect) bool { return score(s) < best })
}

// suspects keeps, of each route's writes, those with the fewest values that have nothing to do with the change.
// That drops the creation of another thing.
func (c change) suspects(writes []write) (found []suspect) {
	fewest, seen, shows := map[routeKey]int{}, map[*recordedReply]bool{}, map[string]bool{}
	before, after := changedWords(c.before.answer(), c.after.answer())
	for _, w := range writes {
		if seen[w.reply] {
			continue
		}
		seen[w.reply] = true
		s := suspect{write: w}
		for _, value := range w.values {
			if slices.Contains(c.values, value) {
				s.shared++
				continue
			}
			shown, known := shows[value]
			if !known {
				shown = bytes.Count(before, []byte(value)) != bytes.Count(after, []byte(value))
				shows[value] = shown
			}
			if shown {
				s.shown++
				s.showsText = s.showsText || strings.ContainsFunc(value, unicode.IsLetter)
			}
		}
		// A route that is polled for several things is no cause of its own changes.
		if w.route == c.route && !s.showsText {
			continue
		}
		if least, ok := fewest[w.route]; !ok || s.unmatched() < least {
			fewest[w.route] = s.unmatched()
		}
		found = append(found, s)
	}
	return slices.DeleteFunc(found, func(s suspect) bool { return s.unmatched() > fewest[s.route] })
}

// explainedBy reports whether a write is evidently about what changed.
func (c change) explainedBy(s suspect) bool {
	switch {
	case c.before.failed != c.after.failed: // the thing came or went
		return s.matched() > 0 || len(s.values) == 0 || len(c.values) == 0
	case s.showsText:
		return true
	}
	// It names the same thing, as cancel_job does beside job_status, and nothing else but an id that came or went.
	return c.readOnly && s.unmatched() == 0 && (s.shared > 0 || len(c.values) == 0)
}

// valuesOf gives some of the texts and numbers in params, each in the form of words.
func valuesOf(params map[string]any) (values []string) {
	protocol.MapLeaves(params, func(leaf any) any {
		if _, isBool := leaf.(bool); leaf != nil && !isBool {
			text, isText := leaf.(string)
			if !isText {
				raw, _ := protocol.Marshal(leaf) // it was JSON
				text = string(raw)
			}
			if value := words([]byte(text)); len(value) > 1 {
				values = append(values, string(value[:min(len(value), maxValueBytes)]))
			}
		}
		return nil
	})
	slices.Sort(values)
	values = slices.Compact(values)
	return values[:min(len(values), maxValues)]
}

// changedWords gives the words of two answers, from about where they first differ to where they last do.
func changedWords(a, b []byte) (before, after []byte) {
	head, tail := replay.SharedEnds(a, b)
	head, tail = max(head-maxValueBytes, 0), max(tail-maxValueBytes, 0)
	part := func(text []byte) []byte { return words(text[head:min(len(text)-tail, head+maxComparedBytes)]) }
	return part(a), part(b)
}

// words gives the words of a text with one space around each, so that a value is found in an answer however often
// that has been quoted.
func words(text []byte) []byte {
	out := append(make([]byte, 0, len(text)+2), ' ')
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\' && i+1 < len(text) && strings.IndexByte("nrt", text[i+1]) >= 0:
			i++
			fallthrough
		case b < unicode.MaxASCII && !unicode.IsLetter(rune(b)) && !unicode.IsDigit(rune(b)):
			if out[len(out)-1] != ' ' {
				out = append(out, ' ')
			}
		default:
			out = append(out, b)
		}
	}
	if out[len(out)-1] != ' ' {
		out = append(out, ' ')
	}
	return out
}

// causesText gives the line of an entry that names its causes.
func causesText(causes []suspect, sure bool) string {
	if len(causes) == 0 {
		return ""
	}
	items := make([]string, len(causes))
	for i, s := range causes {
		items[i] = strconv.Itoa(s.reply.order)
		if s.call > 1 {
			items[i] = "{order: " + items[i] + ", call: " + strconv.Itoa(s.call) + "}"
		}
	}
	key := "after"
	if sure {
		key = "only_after"
	}
	return key + ": [" + strings.Join(items, ", ") + "]"
}

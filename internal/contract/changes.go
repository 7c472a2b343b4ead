package contract

import (
	"fmt"
	"strings"
)

// Effect is what a change means to a client that worked before it.
type Effect int

// The effects, worst first.
const (
	Breaking Effect = iota
	Added
	Harmless
)

func (e Effect) String() string { return [...]string{"breaking", "added", "harmless"}[e] }

// Change is one difference between two contracts.
type Change struct {
	Effect Effect
	// Subject is what changed, such as `tool "search"`, and Detail is how; "" for an addition.
	Subject, Detail string
}

func (c Change) String() string { return strings.TrimSuffix(c.Subject+": "+c.Detail, ": ") }

// Changes has the worst first.
type Changes []Change

// Breaks reports whether a client that works now may stop working.
func (all Changes) Breaks() bool { return len(all) > 0 && all[0].Effect == Breaking }

// Counts gives the number of changes of each effect, in words.
func (all Changes) Counts() string {
	var n [Harmless + 1]int
	for _, c := range all {
		n[c.Effect]++
	}
	return fmt.Sprintf("%d breaking, %d added, %d harmless", n[Breaking], n[Added], n[Harmless])
}

// Report gives every change under a heading for its effect, and then the counts.
func (all Changes) Report() string {
	if len(all) == 0 {
		return "nothing changes for clients"
	}
	var b strings.Builder
	for i, c := range all {
		if i == 0 || all[i-1].Effect != c.Effect {
			fmt.Fprintf(&b, "%s:\n", c.Effect)
		}
		fmt.Fprintf(&b, "  %s\n", c)
	}
	return b.String() + "\n" + all.Counts()
}

// Brief gives the worst changes, a short line each, for a log.
func (all Changes) Brief() []string {
	const shown = 20
	lines := mapSlice(all[:min(shown, len(all))], func(c Change) string { return fmt.Sprintf("%s: %.300s", c.Effect, c) })
	if len(all) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(all)-shown))
	}
	return lines
}

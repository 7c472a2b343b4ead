package verify

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpproxy/internal/protocol"
)

// Level is how much a finding matters.
type Level int

// The levels, worst first.
const (
	// Drift is a change that could break a client that works against the recording.
	Drift Level = iota
	// Unchecked is a call that failed for a reason that says nothing of the service, such as a timeout.
	Unchecked
	// Note is a change that breaks no client, or that other values alone could explain.
	Note
	// Skipped is a call that was not made.
	Skipped
)

func (l Level) String() string { return [...]string{"drift", "unchecked", "note", "skipped"}[l] }

func levelOf(drift bool) Level {
	if drift {
		return Drift
	}
	return Note
}

// Finding is one thing to say about a route.
type Finding struct {
	Level Level
	// Route is its name, and Subject that with its kind.
	Route, Subject string
	// Path is "" unless it is about a part of an answer.
	Path, Message string
	// Place is that of the first recorded call that shows it, or "" for a finding about a list.
	Place string
}

func (f Finding) String() string {
	parts := slices.DeleteFunc([]string{f.Level.String(), f.Subject, f.Path, f.Message}, func(part string) bool { return part == "" })
	line := strings.Join(parts, ": ")
	if f.Place != "" {
		line += " (" + f.Place + ")"
	}
	if strings.ContainsFunc(line, unicode.IsControl) { // the server chose some of it
		return strconv.Quote(line)
	}
	return line
}

// Report is the outcome of a run.
type Report struct {
	// Findings has the worst first. One that several calls show is there once.
	Findings []Finding

	ignore []string
	// seen has the findings, without their places.
	seen          map[Finding]bool
	made, ignored int
	// skipped counts calls by the reason.
	skipped map[string]int
}

func newReport(ignore []string) *Report {
	return &Report{ignore: ignore, seen: map[Finding]bool{}, skipped: map[string]int{}}
}

func (r *Report) add(f Finding) {
	key := f
	key.Place = ""
	switch {
	case r.seen[key]:
	case protocol.MatchAny(r.ignore, f.Route) || f.Path != "" && (protocol.MatchAny(r.ignore, f.Path) || protocol.MatchAny(r.ignore, f.Route+":"+f.Path)):
		r.ignored++
	default:
		r.Findings = append(r.Findings, f)
	}
	r.seen[key] = true
}

func (r *Report) count(c *call) {
	if c.skipped == "" {
		r.made++
		return
	}
	r.skipped[c.skipped]++
	r.Findings = append(r.Findings, Finding{Level: Skipped, Route: c.route.Name, Subject: c.route.subject(), Message: "a call " + c.skipped, Place: c.place()})
}

// Count gives the number of findings of a level.
func (r *Report) Count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

// Incomplete reports whether a call could not be checked, or every call was skipped.
func (r *Report) Incomplete() bool { return r.Count(Unchecked) > 0 || r.skippedAll() }

func (r *Report) skippedAll() bool { return r.made == 0 && len(r.skipped) > 0 }

// Summary gives the counts, and a line for each reason why calls were skipped.
func (r *Report) Summary() string {
	text := fmt.Sprintf("calls: %d made, %d skipped; findings: %d drift, %d unchecked, %d notes", r.made, r.Count(Skipped), r.Count(Drift), r.Count(Unchecked), r.Count(Note))
	if r.ignored > 0 {
		text += fmt.Sprintf(", %d ignored", r.ignored)
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		text += fmt.Sprintf("\nskipped: %d %s", r.skipped[reason], reason)
	}
	if r.skippedAll() {
		text += "\nevery call was skipped, so only the lists were compared"
	}
	return text
}

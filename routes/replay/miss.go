package replay

import (
	"fmt"
	"strings"

	"mcpproxy/internal/protocol"
)

// maxDifferences and shownBytes keep the account of a miss short.
const maxDifferences, shownBytes = 5, 200

// Miss is the pattern that came nearest to a call.
type Miss struct {
	// Index is its place among the matcher's patterns.
	Index int
	// Differences has the first five.
	Differences []Difference
}

// Difference is one value in which a call and a pattern differ.
type Difference struct {
	// Path is as in "labels[0].name".
	Path string `json:"path"`
	// Sent is the call's value and Wanted the pattern's, as JSON that is cut short if it is long. An absent one is "".
	Sent   string `json:"sent,omitempty"`
	Wanted string `json:"wanted,omitempty"`
}

// Text words the differences, with verb ahead of each wanted value: `id is "77", but was "7"` for the verb "was".
func (m *Miss) Text(verb string) string {
	parts := make([]string, len(m.Differences))
	for i, d := range m.Differences {
		parts[i] = fmt.Sprintf("%s is %s, but %s %s", d.Path, orAbsent(d.Sent), verb, orAbsent(d.Wanted))
	}
	return strings.Join(parts, "; ")
}

// Paths gives those of the differences.
func (m *Miss) Paths() (paths []string) {
	for _, d := range m.Differences {
		paths = append(paths, d.Path)
	}
	return paths
}

func orAbsent(value string) string {
	if value == "" {
		return "absent"
	}
	return value
}

// Brief gives a value as JSON that is short enough for a message.
func Brief(v any) string {
	if v == (absent{}) {
		return ""
	}
	raw, _ := protocol.Marshal(v) // it was JSON
	return protocol.Shorten(string(raw), shownBytes)
}

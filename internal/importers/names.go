package importers

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// MaxName is the length of the longest name that every client accepts.
const MaxName = protocol.PortableName

var invalidInName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// Names hands out names that every client accepts, each only once.
type Names map[string]bool

// CleanName puts an underscore in place of each run of characters that a name can't have.
func CleanName(wanted string) string {
	parts := slices.DeleteFunc(invalidInName.Split(wanted, -1), func(part string) bool { return part == "" })
	return strings.Join(parts, "_")
}

// Claim gives the first choice that is free. Failing that it adds a hash of identity, which unlike a counter does
// not change when the document gains a similar name.
func (taken Names) Claim(identity string, choices ...string) string {
	name := ""
	for _, choice := range choices {
		if name = CleanName(choice); name != "" && len(name) <= MaxName && !taken[name] {
			taken[name] = true
			return name
		}
	}
	for stem := name[:min(len(name), MaxName-7)]; ; identity += fmt.Sprint(len(taken)) {
		sum := sha256.Sum256([]byte(identity))
		if name = fmt.Sprintf("%s_%x", stem, sum[:3]); !taken[name] {
			taken[name] = true
			return name
		}
	}
}

package openapi

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxName = 64

var invalidInName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// nameSet hands out names that every client accepts, each only once.
type nameSet map[string]bool

func cleanName(wanted string) string {
	parts := slices.DeleteFunc(invalidInName.Split(wanted, -1), func(part string) bool { return part == "" })
	return strings.Join(parts, "_")
}

// claim gives the first choice that is free. Failing that it adds a hash of identity, which unlike a counter does
// not change when the document gains a similar name.
func (taken nameSet) claim(identity string, choices ...string) string {
	name := ""
	for _, choice := range choices {
		if name = cleanName(choice); name != "" && len(name) <= maxName && !taken[name] {
			taken[name] = true
			return name
		}
	}
	for stem := name[:min(len(name), maxName-7)]; ; identity += fmt.Sprint(len(taken)) {
		sum := sha256.Sum256([]byte(identity))
		if name = fmt.Sprintf("%s_%x", stem, sum[:3]); !taken[name] {
			taken[name] = true
			return name
		}
	}
}

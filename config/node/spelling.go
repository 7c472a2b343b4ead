package node

import (
	"fmt"
	"strings"
	"unicode"
)

// Suggestion gives the hint that proposes name.
func Suggestion(name string) string { return fmt.Sprintf("did you mean %q?", name) }

// DidYouMean gives the hint for a name that is near one of the choices, or "".
func DidYouMean(name string, choices []string) string {
	if near := Nearest(name, choices); near != "" {
		return Suggestion(near)
	}
	return ""
}

// Nearest returns the choice that name is most likely a misspelling of, or "" if none is near.
// Letter case, "_" and "-" do not count, so camelCase finds snake_case.
func Nearest(name string, choices []string) string {
	want := FoldName(name)
	best, bestDistance := "", min(max(len(want), 3)/3, 3)+1
	for _, choice := range choices {
		have := FoldName(choice)
		if max(len(have)-len(want), len(want)-len(have)) >= bestDistance || len(have) > 256 {
			continue
		}
		if d := editDistance(want, have); d < bestDistance && d < len(want) {
			best, bestDistance = choice, d
		}
	}
	return best
}

// FoldName gives a name in lower case, without "_" and "-".
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}

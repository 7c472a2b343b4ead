package contract

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzTextStaysInItsCell(f *testing.F) {
	for _, seed := range []string{"a|b", "a\\|b", "a\\", "`|`", "``", "a\r\n| b |", "\n\n# c", "<!--"} {
		f.Add(seed)
	}
	// In a table, a pipe ends a cell unless a backslash comes right before it.
	border := regexp.MustCompile(`(^|[^\\])\|`)
	f.Fuzz(func(t *testing.T, text string) {
		var p page
		p.table([][]string{{inline(text), code(text)}}, "A", "B")
		lines := strings.FieldsFunc(p.String(), func(r rune) bool { return r == '\n' || r == '\r' })
		if len(lines) != 3 || len(border.FindAllString(lines[2], -1)) != 3 {
			t.Errorf("%q breaks the table:\n%s", text, p.String())
		}
	})
}

package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Problem is one thing wrong with a config. Hint is the likely fix. A warning does not stop the load.
type Problem struct {
	Pos           Pos
	Message, Hint string
	Warning       bool
}

// Error returns the problem on one line.
func (p Problem) Error() string {
	if p.Hint == "" {
		return p.headline()
	}
	return p.headline() + " (" + p.Hint + ")"
}

func (p Problem) headline() string {
	text := p.Message
	if p.Warning {
		text = "warning: " + text
	}
	if p.Pos.File == "" {
		return text
	}
	return p.Pos.String() + ": " + text
}

// Problems is all that one pass found.
type Problems []Problem

// Addf adds an error with no hint.
func (ps *Problems) Addf(pos Pos, format string, args ...any) { ps.Hintf(pos, "", format, args...) }

// Hintf adds an error and its likely fix.
func (ps *Problems) Hintf(pos Pos, hint, format string, args ...any) {
	*ps = append(*ps, Problem{Pos: pos, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// Warnf adds a warning and its likely fix.
func (ps *Problems) Warnf(pos Pos, hint, format string, args ...any) {
	*ps = append(*ps, Problem{Pos: pos, Message: fmt.Sprintf(format, args...), Hint: hint, Warning: true})
}

// HasErrors reports whether any problem is more than a warning.
func (ps Problems) HasErrors() bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return !p.Warning })
}

// Sorted returns the problems in order of position, each once.
func (ps Problems) Sorted() Problems {
	seen := map[Problem]bool{}
	ps = slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool {
		again := seen[p]
		seen[p] = true
		return again
	})
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line, a.Pos.Col-b.Pos.Col)
	})
	return ps
}

// Render returns the problems in order of position, each once, as FILE:LINE:COL: message followed by the
// offending line, a caret and the hint. Secrets are masked. With nil sources the lines are left out.
func (ps Problems) Render(sources *Sources) string {
	var out strings.Builder
	files := map[string][]string{}
	var line []rune // Kept between problems, since minified JSON has them all on one long line.
	var lineAt Pos
	for _, p := range ps.Sorted() {
		out.WriteString(printable(strings.ReplaceAll(sources.Mask(p.headline()), "\n", "\n    ")) + "\n")
		lines, ok := files[p.Pos.File]
		if !ok {
			lines = sources.lines(p.Pos.File)
			files[p.Pos.File] = lines
		}
		if p.Pos.Line > 0 && p.Pos.Line <= len(lines) {
			if at := (Pos{File: p.Pos.File, Line: p.Pos.Line}); at != lineAt {
				line, lineAt = []rune(strings.TrimRight(lines[p.Pos.Line-1], " \r")), at
			}
			out.WriteString(excerpt(line, p.Pos.Col))
		}
		if p.Hint != "" {
			out.WriteString("    hint: " + printable(strings.ReplaceAll(sources.Mask(p.Hint), "\n", "\n          ")) + "\n")
		}
	}
	return out.String()
}

// Show gives a problem with its secrets masked, and its line with a caret under it, or "".
func (s *Sources) Show(p Problem) (Problem, string) {
	p.Message, p.Hint = s.Mask(p.Message), s.Mask(p.Hint)
	if lines := s.lines(p.Pos.File); p.Pos.Line > 0 && p.Pos.Line <= len(lines) {
		return p, excerpt([]rune(strings.TrimRight(lines[p.Pos.Line-1], " \r")), p.Pos.Col)
	}
	return p, ""
}

// excerpt shows the part of a line around col, with a caret under it.
func excerpt(line []rune, col int) string {
	if len(line) == 0 {
		return ""
	}
	const width = 80
	at := min(max(col-1, 0), len(line))
	before, after := string(line[max(at-width, 0):at]), string(line[at:min(at+width, len(line))])
	if at > width {
		before = "..." + before
	}
	if at+width < len(line) {
		after += "..."
	}
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, before)
	return "    " + printable(before+after) + "\n    " + indent + "^\n"
}

// printable keeps a file's control characters from being interpreted by the terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' && r != '\n' {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

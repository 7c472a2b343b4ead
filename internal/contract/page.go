package contract

import (
	"regexp"
	"strings"

	"mcpproxy/internal/protocol"
)

// page builds Markdown a block at a time.
type page struct{ strings.Builder }

// block adds Markdown, unless it is empty.
func (p *page) block(markdown string) {
	if markdown == "" {
		return
	}
	if p.Len() > 0 {
		p.WriteString("\n")
	}
	p.WriteString(markdown + "\n")
}

func (p *page) heading(level int, markdown string) {
	p.block(strings.Repeat("#", level) + " " + markdown)
}

// json adds a labelled value, unless it is nil. No line of indented JSON can close the fence.
func (p *page) json(label string, value protocol.Raw) {
	if value != nil {
		p.block(label)
		p.block("```json\n" + protocol.Indented(value) + "\n```")
	}
}

// table adds rows of Markdown, if there are any. A pipe ends a cell even inside a code span, so all are escaped here.
func (p *page) table(rows [][]string, header ...string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) string {
		escaped := mapSlice(cells, func(cell string) string { return strings.ReplaceAll(cell, "|", `\|`) })
		return "| " + strings.Join(escaped, " | ") + " |"
	}
	lines := append([]string{line(header), strings.Repeat("| --- ", len(header)) + "|"}, mapSlice(rows, line)...)
	p.block(strings.Join(lines, "\n"))
}

var (
	// markup also matches a whole code span, and an underscore inside a word, which are left alone.
	markup = regexp.MustCompile("`[^`]+`|[[:alnum:]]_[[:alnum:]]|[\\\\`*_\\[\\]<&~]")
	// blockStart is what makes a line a heading, a rule, a quote or a table.
	blockStart = regexp.MustCompile(`^([#>=|:]|--|-$)`)
	backticks  = regexp.MustCompile("`+")
)

// inline gives an author's text on one line, with no markup but code spans.
func inline(text string) string {
	return markup.ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(match string) string {
		if len(match) > 1 {
			return match
		}
		return `\` + match
	})
}

// prose is inline for text that keeps its paragraphs and lists.
func prose(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = blockStart.ReplaceAllString(inline(line), `\$1`)
	}
	return strings.Join(lines, "\n")
}

// code gives any text as a code span.
func code(text string) string {
	text = strings.NewReplacer("\n", " ", "\r", " ").Replace(text)
	fence := "`"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	if fence != "`" || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

func codeList(texts []string) string { return strings.Join(mapSlice(texts, code), ", ") }

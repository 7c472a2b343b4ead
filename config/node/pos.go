package node

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pos is a place in a file, counted from 1 in lines and characters. For a value from a variable or a flag,
// File is its name, such as $MCPPROXY_SERVER__LISTEN or --listen, and Line is 0.
type Pos struct {
	File      string
	Line, Col int
}

// String returns FILE:LINE:COL, or only the name where there is no line.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, max(p.Col, 1))
}

// After returns the position that follows text, which starts at p.
func (p Pos) After(text string) Pos {
	if i := strings.LastIndexByte(text, '\n'); i >= 0 {
		p.Line, p.Col, text = p.Line+strings.Count(text, "\n"), 1, text[i+1:]
	}
	p.Col += utf8.RuneCountInString(text)
	return p
}

// PosAt returns where the byte at offset in a string's Text was written.
func (n *Node) PosAt(offset int) Pos {
	if n == nil {
		return Pos{}
	}
	if n.source == "" || n.Kind != String {
		return n.Pos
	}
	return n.Pos.After(n.source[:n.sourceOffset(min(max(offset, 0), len(n.Text)))])
}

// sourceOffset turns an offset in Text into one in source. Folding and indentation only ever change white space,
// so it counts the other characters.
func (n *Node) sourceOffset(offset int) int {
	src, quote := n.source, n.source[0]
	switch quote {
	case '"', '\'':
		src = src[1:]
	case '|', '>':
		_, src, _ = strings.Cut(src, "\n")
	}
	skipSpace := func() {
		for r, size := sourceRune(src, quote); src != "" && unicode.IsSpace(r); r, size = sourceRune(src, quote) {
			src = src[size:]
		}
	}
	for _, want := range n.Text[:offset] {
		if !unicode.IsSpace(want) {
			skipSpace()
			_, size := sourceRune(src, quote)
			src = src[size:]
		}
	}
	// What remains is the white space just before the offset, and the character at it.
	if at, _ := utf8.DecodeRuneInString(n.Text[offset:]); offset < len(n.Text) && !unicode.IsSpace(at) {
		skipSpace()
	} else if gap := n.Text[len(strings.TrimRight(n.Text[:offset], " \t")):offset]; strings.HasPrefix(src, gap) {
		src = src[len(gap):]
	}
	return len(n.source) - len(src)
}

// sourceRune measures the first character of a scalar's source. The rune tells only whether it is white space.
func sourceRune(src string, quote byte) (rune, int) {
	switch {
	case quote == '\'' && strings.HasPrefix(src, "''"):
		return '\'', 2
	case quote != '"' || len(src) < 2 || src[0] != '\\':
		return utf8.DecodeRuneInString(src)
	}
	var r rune
	size := 2
	switch src[1] {
	case 'n', 'r', 't', 'f', 'v', 'N', '_', 'L', 'P', ' ', '\t', '\r', '\n':
		return ' ', 2
	case 'x':
		size = 4
	case 'u':
		size = 6
	case 'U':
		size = 10
	}
	size = min(size, len(src))
	_, _ = fmt.Sscanf(src[2:size], "%x", &r) // With no digits r stays 0, which is no space.
	if r >= 0xD800 && r < 0xDC00 {
		size = min(12, len(src)) // JSON's surrogate pair.
	}
	return r, size
}

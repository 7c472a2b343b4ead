package node

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// Marker opens an expression.
	Marker    = "${{"
	quoteHint = "quote the whole value: '...'"
)

func (r *yamlReader) tagError(pos Pos, tag string) {
	r.problems.Hintf(pos, quoteHint, "YAML reads %q as a tag and drops it from the value", tag)
}

// checkComment reports a comment after a plain scalar that holds an expression or the end of one.
func (r *yamlReader) checkComment(n *Node) {
	if n.source == "" {
		return
	}
	end := len(n.Spelling())
	if !strings.HasPrefix(n.source, n.Spelling()) {
		end = n.sourceOffset(len(n.Text))
	}
	rest := strings.TrimLeft(n.source[end:], " \t")
	comment, ok := strings.CutPrefix(rest, "#")
	if !ok {
		return
	}
	comment, _, _ = strings.Cut(comment, "\n")
	cutShort := strings.LastIndex(n.Text, Marker) > strings.LastIndex(n.Text, "}}")
	// After a number, or a key that opens a block, "# words" can only be a real comment.
	if cutShort || strings.Contains(comment, Marker) && (n.Kind == String || comment[0] != ' ') {
		r.problems.Hintf(n.Pos.After(n.source[:len(n.source)-len(rest)]), quoteHint,
			"YAML reads this # as the start of a comment, which swallows an expression")
	}
}

// lacksValue reports a key with no colon in a flow map, which is the tail of a value with a comma in it.
func (r *yamlReader) lacksValue(key, value *yaml.Node) bool {
	if !r.isConfig || !isEmpty(value) || value.Anchor != "" {
		return false
	}
	at := r.offsetOf(r.pos(value))
	if strings.HasSuffix(strings.TrimRight(r.text[:at], " \t\n"), ":") || strings.HasPrefix(r.text[at:], ":") {
		return false
	}
	hint := "inside { } a comma ends a value; " + quoteHint
	if strings.Contains(key.Value, ":") {
		hint = "put a space after the colon, or " + quoteHint
	}
	r.problems.Hintf(r.pos(key), hint, "YAML reads %q as a key with no value", key.Value)
	return true
}

func (r *yamlReader) line(number int) string {
	if number < 1 || number > len(r.lineStarts) {
		return ""
	}
	line, _, _ := strings.Cut(r.text[r.lineStarts[number-1]:], "\n")
	return line
}

// syntaxError rewords the library's error, which says what it expected and not what the author did.
func (r *yamlReader) syntaxError(err error) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.problems.Addf(r.start(), "invalid YAML: %v", err)
		return
	}
	pos := Pos{r.name, e.Mark.Line, e.Mark.Column}
	if e.Mark.Line == 0 {
		pos = r.start().After(r.text[:min(e.Mark.Index, len(r.text))])
	}
	says := func(words string) bool { return strings.Contains(e.ContextMsg+" "+e.Message, words) }
	unclosed := says("flow mapping") || says("flow sequence") || says("quoted scalar") && !says("escape")
	if e.ContextMark.Line > 0 && e.ContextMark.Line != pos.Line && (unclosed || says("simple key")) {
		pos.Line, pos.Col = e.ContextMark.Line, e.ContextMark.Column
	}
	line := r.line(pos.Line)
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	message, hint := e.Message, ""
	switch {
	case strings.HasPrefix(strings.TrimSpace(line), "```"):
		message, hint = "this is a Markdown code fence", "remove the ``` lines"
	case strings.Contains(r.line(pos.Line-1)+line, "\u00a0"):
		if !strings.Contains(line, "\u00a0") {
			pos.Line--
		}
		before, _, _ := strings.Cut(r.line(pos.Line), "\u00a0")
		pos = Pos{r.name, pos.Line, 1}.After(before)
		message, hint = "this is a no-break space, which only looks like a space", "type it again as a plain space"
	case strings.Contains(indent, "\t") && !unclosed:
		pos.Col = strings.IndexByte(indent, '\t') + 1
		message, hint = "a tab is used to indent", "indent with spaces"
	case says("escape"):
		hint = `inside double quotes \ starts an escape; use single quotes`
	case says("quoted scalar"):
		message, hint = "this quote is never closed", "add the closing quote"
	case strings.Contains(line, Marker) && pos.Col > len(indent)+1:
		hint = "YAML reads the punctuation of an unquoted ${{ }} as its own; " + quoteHint
	case unclosed:
		hint = "close the bracket, add a missing comma, or quote a value that holds { } [ ] or a comma"
	case says("anchor"), says("alias"):
		hint = "an alias comes after its &anchor; quote text that starts with * or &"
	case says("simple key"):
		hint = `write "key: value", with a space after the colon`
	case says("mapping values are not allowed"):
		hint = `quote a value that holds ": ", or check the indentation and the colon of the line above`
	case pos.Col <= len(indent)+1:
		hint = "line this up with the keys or list items that it belongs with"
	default:
		hint = quoteHint
	}
	r.problems.Hintf(pos, hint, "invalid YAML: %s", message)
}

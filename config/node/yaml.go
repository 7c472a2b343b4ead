package node

import (
	"errors"
	"io"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// yamlReader turns the library's nodes into ours, with aliases and merges resolved.
type yamlReader struct {
	*parser
	lineStarts []int
	// cursor is the last position looked up and offset its byte, which keeps the look-ups on one long line linear.
	cursor Pos
	offset int

	anchors map[*yaml.Node]anchored
	// size is about the size of the document as JSON, with aliases written out.
	size    int
	stopped bool
}

// anchored is an anchor's value, which is nil while it is being read.
type anchored struct {
	node *Node
	size int
}

func (p *parser) yaml() *Node {
	r := &yamlReader{parser: p, anchors: map[*yaml.Node]anchored{}, lineStarts: make([]int, 1, 1+strings.Count(p.text, "\n"))}
	for i := range len(p.text) {
		if p.text[i] == '\n' {
			r.lineStarts = append(r.lineStarts, i+1)
		}
	}
	var root *Node
	for dec := yaml.NewDecoder(strings.NewReader(p.text)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			r.syntaxError(err)
			return nil
		}
		switch {
		case len(doc.Content) == 0 || isEmpty(doc.Content[0]):
		case root != nil:
			p.problems.Hintf(r.pos(&doc), "remove the ---, or move what follows to a file of its own", "a second YAML document starts here")
			return root
		default:
			root = r.node(doc.Content[0], 0)
			if r.stopped {
				return nil
			}
		}
	}
}

func isEmpty(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Value == "" && y.Style == 0 }

func (r *yamlReader) pos(y *yaml.Node) Pos { return Pos{r.name, y.Line, y.Column} }

// offsetOf returns the byte of the text at pos.
func (r *yamlReader) offsetOf(pos Pos) int {
	if pos.Line < 1 || pos.Line > len(r.lineStarts) {
		return len(r.text)
	}
	if pos.Line != r.cursor.Line {
		r.cursor, r.offset = Pos{Line: pos.Line, Col: 1}, r.lineStarts[pos.Line-1]
	}
	for ; r.cursor.Col < pos.Col && r.offset < len(r.text); r.cursor.Col++ {
		_, size := utf8.DecodeRuneInString(r.text[r.offset:])
		r.offset += size
	}
	for ; r.cursor.Col > max(pos.Col, 1); r.cursor.Col-- {
		_, size := utf8.DecodeLastRuneInString(r.text[:r.offset])
		r.offset -= size
	}
	return r.offset
}

func (r *yamlReader) stop(y *yaml.Node, message string) *Node {
	if !r.stopped {
		r.problems.Addf(r.pos(y), "%s", message)
	}
	r.stopped = true
	return &Node{}
}

func (r *yamlReader) node(y *yaml.Node, depth int) *Node {
	if r.stopped || depth > maxDepth {
		return r.stop(y, errTooDeep.Error())
	}
	if y.Kind == yaml.AliasNode {
		target, seen := r.anchors[y.Alias]
		if !seen {
			return r.node(y.Alias, depth+1) // The anchor is on a key.
		}
		if target.node == nil {
			return r.stop(y, "alias *"+y.Value+" is inside the value that it names")
		}
		r.size += target.size
		if r.size > 32<<20+16*len(r.text) {
			return r.stop(y, "aliases expand to too much data")
		}
		return target.node
	}
	if y.Anchor != "" {
		r.anchors[y], r.hasAnchors = anchored{}, true
	}
	size, problems := r.size, len(r.problems)
	r.size += 16 + len(y.Value)
	n := &Node{Pos: r.pos(y)}
	if y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str" && (r.isConfig || !strings.HasPrefix(y.Tag, "!!")) {
		r.tagError(n.Pos, y.Tag)
	}
	switch y.Kind {
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			item := r.node(item, depth+1)
			n.Items, n.Flawed = append(n.Items, item), n.Flawed || item.Flawed
		}
	case yaml.MappingNode:
		r.mapping(y, n, depth)
	default:
		r.scalar(y, n)
	}
	n.Flawed = n.Flawed || len(r.problems) > problems
	if y.Anchor != "" {
		r.anchors[y] = anchored{n, r.size - size}
	}
	return n
}

func (r *yamlReader) mapping(y *yaml.Node, n *Node, depth int) {
	var set FieldSet
	merged := map[string]bool{} // Keys that came by "<<", which the map's own may replace.
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, pos := y.Content[i], r.pos(y.Content[i])
		r.hasAnchors = r.hasAnchors || key.Anchor != ""
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			r.problems.Hintf(pos, "an expression is written ${{ x }}; quote text that starts with { or [", "a key must be text")
			continue
		}
		if y.Style&yaml.FlowStyle != 0 && r.lacksValue(key, y.Content[i+1]) {
			continue
		}
		r.size += len(key.Value)
		value := r.node(y.Content[i+1], depth+1)
		n.Flawed = n.Flawed || value.Flawed
		switch {
		case key.Value == "<<" && key.Style&quotedStyles == 0:
			r.merge(&set, merged, value)
		case merged[key.Value]:
			delete(merged, key.Value)
			*set.find(key.Value) = Field{key.Value, pos, value}
		default:
			r.addField(&set, Field{key.Value, pos, value})
		}
	}
	n.Kind, n.Fields = Object, set.Fields
}

func (r *yamlReader) merge(set *FieldSet, merged map[string]bool, value *Node) {
	from := []*Node{value}
	if value.Kind == List {
		from = value.Items
	}
	for _, m := range from {
		if m.Kind != Object && !r.stopped {
			r.problems.Hintf(m.Pos, "write <<: *anchor, where the anchor is on a map", "<< merges maps, not %s", m.Kind)
		}
		for _, f := range m.Fields {
			if _, added := set.Add(f); added {
				merged[f.Key] = true
			}
		}
	}
}

const quotedStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle

func (r *yamlReader) scalar(y *yaml.Node, n *Node) {
	source := r.text[r.offsetOf(n.Pos):]
	n.Kind, n.Text, n.source = String, y.Value, source
	// The library's position is that of the anchor or tag, if there is one.
	for (y.Value != "" || y.Anchor != "") && n.source != "" && (n.source[0] == '&' || n.source[0] == '!') {
		if n.source[0] == '!' && y.Style&yaml.TaggedStyle == 0 && r.isConfig {
			r.tagError(n.Pos, "!")
		}
		end := strings.IndexAny(n.source, " \t\n")
		if end < 0 || y.Value == "" {
			break
		}
		n.source = strings.TrimLeft(n.source[end:], " \t\n")
	}
	n.Pos = n.Pos.After(source[:len(source)-len(n.source)])
	if y.Style&quotedStyles != 0 {
		return
	}
	if y.Style&yaml.TaggedStyle == 0 || y.Tag != "!!str" {
		resolvePlain(n)
	}
	if r.isConfig {
		r.checkComment(n)
	}
}

var (
	decimalSyntax = regexp.MustCompile(`^(-?)(?:(0|[1-9][0-9]*)(?:\.([0-9]*))?|\.([0-9]+))([eE][-+]?[0-9]+)?$`)
	radixSyntax   = regexp.MustCompile(`^0(?:x[0-9a-fA-F]{1,16}|o[0-7]{1,22})$`)
)

// resolvePlain types an unquoted scalar. Dates, "no", 007 and +4412345 stay text, since a number would lose something.
func resolvePlain(n *Node) {
	switch text := n.Text; text {
	case "", "~", "null", "Null", "NULL":
		n.Kind, n.Text, n.spelling = Null, "", text
	case "true", "True", "TRUE", "false", "False", "FALSE":
		n.Kind, n.Text, n.spelling = Bool, strings.ToLower(text), text
	default:
		if !strings.ContainsRune("-.0123456789", rune(text[0])) {
			return
		}
		if m := decimalSyntax.FindStringSubmatch(text); m != nil {
			n.Kind, n.spelling = Number, text
			if m[4] != "" {
				n.Text = m[1] + "0." + m[4] + m[5]
			} else if m[3] == "" {
				n.Text = m[1] + m[2] + m[5]
			}
		} else if radixSyntax.MatchString(text) {
			value, _ := new(big.Int).SetString(text, 0)
			n.Kind, n.Text, n.spelling = Number, value.String(), text
		}
	}
}

package node

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// lineWidth is the usual length, as JSON, up to which a map or list goes on one line.
const lineWidth = 100

// Write gives a config as YAML for people to edit, with an empty line between its sections.
func Write(root *Node) ([]byte, error) { return WriteWidth(root, lineWidth) }

// WriteWidth is Write with another limit on the length of a map or list that goes on one line.
func WriteWidth(root *Node, width int) ([]byte, error) {
	var out bytes.Buffer
	for _, section := range root.Fields {
		if out.Len() > 0 {
			out.WriteByte('\n')
		}
		data, err := (&Node{Kind: Object, Fields: []Field{section}}).dump(0, width)
		if err != nil {
			return nil, fmt.Errorf("writing YAML: %w", err)
		}
		out.Write(data)
	}
	return out.Bytes(), nil
}

// YAML gives text that Parse reads back as the same value. Depth is how far below a file's top level the text will
// stand: below the level of a route, what is short enough goes on one line. The text may be indented as a whole.
func (n *Node) YAML(depth int) ([]byte, error) { return n.dump(depth, lineWidth) }

func (n *Node) dump(depth, width int) ([]byte, error) { return dumpYAML(toYAML(n, depth, width)) }

func dumpYAML(tree *yaml.Node) ([]byte, error) {
	return yaml.Dump(tree, yaml.WithIndent(2), yaml.WithLineWidth(-1))
}

func isMap(f Field) bool { return f.Value.Kind == Object }

func toYAML(n *Node, depth, width int) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case Null:
		out.Value = "null"
	case String:
		out.Tag = "!!str"
		if needsQuotes(n.Text) {
			out.Style = yaml.DoubleQuotedStyle
		}
	case List:
		out.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			out.Content = append(out.Content, toYAML(item, depth+1, width))
		}
	case Object:
		out.Kind = yaml.MappingNode
		for _, f := range n.Fields {
			out.Content = append(out.Content, toYAML(&Node{Kind: String, Text: f.Key}, depth+1, width), toYAML(f.Value, depth+1, width))
		}
	}
	nested := slices.ContainsFunc(out.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode && child.Style != yaml.FlowStyle })
	if n.Kind >= List && depth > 2 && !nested && (depth > 3 || n.Kind == List || !slices.ContainsFunc(n.Fields, isMap)) {
		if data := n.JSON(); len(data) <= width && !bytes.Contains(data, []byte("${{")) && !bytes.Contains(data, []byte(`\n`)) {
			out.Style = yaml.FlowStyle
		}
	}
	return out
}

// oldSyntax matches the merge key, and what an editor or script that follows YAML 1.1 takes for a boolean or a number.
var oldSyntax = regexp.MustCompile(`^(?i:<<|yes|no|on|off|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])*)$`)

// needsQuotes finds the text that the library would write in a form that reads back as something else.
func needsQuotes(text string) bool {
	// The library takes 1e999 for text, since no float holds it.
	plain := Node{Kind: String, Text: text}
	resolvePlain(&plain)
	// A literal block keeps neither every control character nor every kind of leading space.
	odd := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
	return odd || plain.Kind != String || oldSyntax.MatchString(text) || strings.Contains(text, "\n") && text != strings.TrimSpace(text)
}

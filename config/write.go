package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Write gives a config as YAML for people to edit, with an empty line between its sections.
func Write(root *Node) ([]byte, error) {
	var out bytes.Buffer
	for _, section := range root.Fields {
		if out.Len() > 0 {
			out.WriteByte('\n')
		}
		data, err := yaml.Dump(toYAML(&Node{Kind: Object, Fields: []Field{section}}, 0), yaml.WithIndent(2), yaml.WithLineWidth(-1))
		if out.Write(data); err != nil {
			return nil, fmt.Errorf("writing YAML: %w", err)
		}
	}
	return out.Bytes(), nil
}

func isMap(f Field) bool { return f.Value.Kind == Object }

// toYAML writes on one line what is short enough, below the level of a tool.
func toYAML(n *Node, depth int) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case Null:
		out.Value = "null"
	case String:
		// A literal block keeps neither every control character nor every kind of leading space.
		lines, odd := strings.Contains(n.Text, "\n"), strings.ContainsFunc(n.Text, func(r rune) bool { return r < ' ' && r != '\n' })
		if out.Tag = "!!str"; odd || n.Text == "<<" || lines && n.Text != strings.TrimSpace(n.Text) {
			out.Style = yaml.DoubleQuotedStyle
		}
	case List:
		out.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			out.Content = append(out.Content, toYAML(item, depth+1))
		}
	case Object:
		out.Kind = yaml.MappingNode
		for _, f := range n.Fields {
			out.Content = append(out.Content, toYAML(&Node{Kind: String, Text: f.Key}, depth+1), toYAML(f.Value, depth+1))
		}
	}
	nested := slices.ContainsFunc(out.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode && child.Style != yaml.FlowStyle })
	if n.Kind >= List && depth > 2 && !nested && (depth > 3 || n.Kind == List || !slices.ContainsFunc(n.Fields, isMap)) {
		if data := n.JSON(); len(data) <= 100 && !bytes.Contains(data, []byte("${{")) && !bytes.Contains(data, []byte(`\n`)) {
			out.Style = yaml.FlowStyle
		}
	}
	return out
}

package openapi

import (
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// These read a document's nodes, any of which may be missing or of the wrong kind.

func text(n *node.Node) string {
	if n == nil {
		return ""
	}
	return n.Text
}

func trimmed(n *node.Node) string { return strings.TrimSpace(text(n)) }

func is(n *node.Node, kind node.Kind) bool { return n != nil && n.Kind == kind }

func isTrue(n *node.Node) bool { return text(n) == "true" }

func fields(n *node.Node) []node.Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

func items(n *node.Node) []*node.Node {
	if n == nil {
		return nil
	}
	return n.Items
}

func texts(n *node.Node) (all []string) {
	for _, item := range items(n) {
		all = append(all, item.Text)
	}
	return all
}

// These make new ones.

func str(s string) *node.Node { return &node.Node{Kind: node.String, Text: s} }

// reuse gives the document's own node if it has this text already, which in a large document saves much memory.
func reuse(n *node.Node, s string) *node.Node {
	if is(n, node.String) && n.Text == s {
		return n
	}
	return str(s)
}

func boolean(b bool) *node.Node { return node.Of(b, node.Pos{}) }

func list(items ...*node.Node) *node.Node { return &node.Node{Kind: node.List, Items: items} }

func strs(texts []string) *node.Node { return node.Of(protocol.Items(texts), node.Pos{}) }

// typed gives the schema {type: kind}.
func typed(kind string) *node.Node { return object(field("type", str(kind))) }

func field(key string, value *node.Node) node.Field { return node.Field{Key: key, Value: value} }

// object leaves out the fields that have no value.
func object(fields ...node.Field) *node.Node {
	return &node.Node{Kind: node.Object, Fields: slices.DeleteFunc(fields, func(f node.Field) bool { return f.Value == nil })}
}

func clone(n *node.Node) *node.Node { return object(slices.Clone(fields(n))...) }

// set changes a node that is not shared yet. A nil value removes the key.
func set(n *node.Node, key string, value *node.Node) *node.Node {
	switch i := slices.IndexFunc(n.Fields, func(f node.Field) bool { return f.Key == key }); {
	case i >= 0 && value == nil:
		n.Fields = slices.Delete(n.Fields, i, i+1)
	case i >= 0:
		n.Fields[i].Value = value
	case value != nil:
		n.Fields = append(n.Fields, field(key, value))
	}
	return n
}

// overlay gives a copy of base with the fields of top in place of its own.
func overlay(base, top *node.Node) *node.Node {
	out := clone(base)
	for _, f := range fields(top) {
		set(out, f.Key, f.Value)
	}
	return out
}

// nonEmpty gives nil for a node with nothing in it.
func nonEmpty(n *node.Node) *node.Node {
	if n == nil || n.Text == "" && len(n.Fields)+len(n.Items) == 0 {
		return nil
	}
	return n
}

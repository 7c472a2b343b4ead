package openapi

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// These read a document's nodes, any of which may be missing or of the wrong kind.

func text(n *node.Node) string {
	if n == nil {
		return ""
	}
	return n.Text
}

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

func texts(n *node.Node) []string {
	var all []string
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

// filled gives nil for a node with nothing in it.
func filled(n *node.Node) *node.Node {
	if n == nil || n.Text == "" && len(n.Fields)+len(n.Items) == 0 {
		return nil
	}
	return n
}

// literal keeps a document's text from being evaluated where the config would look for expressions.
func literal(s string) string { return strings.ReplaceAll(s, "${{", `${{ "${{" }}`) }

const maxName = 64

var unfitForName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// names hands out names that every client accepts, each only once.
type names map[string]bool

func cleanName(wanted string) string {
	parts := slices.DeleteFunc(unfitForName.Split(wanted, -1), func(part string) bool { return part == "" })
	return strings.Join(parts, "_")
}

// take gives the first choice that is free. Failing that it adds a hash of identity, which unlike a counter does
// not change when the document gains a neighbour.
func (taken names) take(identity string, choices ...string) string {
	name := ""
	for _, choice := range choices {
		if name = cleanName(choice); name != "" && len(name) <= maxName && !taken[name] {
			taken[name] = true
			return name
		}
	}
	for stem := name[:min(len(name), maxName-7)]; ; identity += fmt.Sprint(len(taken)) {
		sum := sha256.Sum256([]byte(identity))
		if name = fmt.Sprintf("%s_%x", stem, sum[:3]); !taken[name] {
			taken[name] = true
			return name
		}
	}
}

package shape

import (
	"slices"

	"mcpproxy/internal/schema"
)

// declared is the parts of a published schema that may describe one path. It is empty where nothing does.
// It only explains differences away: whether a server keeps to its schema is not checked here.
type declared []*schema.Node

func declaredBy(published *schema.Schema) declared {
	if published == nil {
		return nil
	}
	return declared(nil).with(published.Root())
}

// with adds a node, which may be nil, and those that it refers to or chooses among.
func (d declared) with(n *schema.Node) declared {
	if n == nil || slices.Contains(d, n) {
		return d
	}
	d = append(d, n).with(n.Ref)
	for _, part := range slices.Concat(n.AllOf, n.AnyOf, n.OneOf) {
		d = d.with(part)
	}
	return d
}

func (d declared) below(pick func(*schema.Node) *schema.Node) (inner declared) {
	for _, n := range d {
		inner = inner.with(pick(n))
	}
	return inner
}

func (d declared) field(key string) declared {
	return d.below(func(n *schema.Node) *schema.Node { return n.ByName[key] })
}

func (d declared) items() declared {
	return d.below(func(n *schema.Node) *schema.Node { return n.Item(len(n.Prefix)) })
}

func (d declared) entries() declared {
	return d.below(func(n *schema.Node) *schema.Node { return n.Additional })
}

// names reports whether a key is a declared field.
func (d declared) names(key string) bool { return len(d.field(key)) > 0 }

// isMap reports whether keys that are not declared have a type of their own.
func (d declared) isMap() bool {
	return slices.ContainsFunc(d.entries(), func(n *schema.Node) bool { return !n.Boolean && n.Admits != schema.AnyType })
}

// allows reports whether a type keyword names the type of this value. A schema that says nothing does not count.
func (d declared) allows(v any) bool {
	return slices.ContainsFunc(d, func(n *schema.Node) bool { return n.Types != schema.AnyType && n.Types&schema.TypesOf(v) != 0 })
}

package schema

import (
	"slices"

	"mcpproxy/internal/protocol"
)

// Equal reports whether two schemas differ only in annotations, in the order of keys and in where they use a $ref.
func (w *Walker) Equal(a, b *Node) bool { return equality{w, map[[2]*Node]bool{}}.nodes(a, b) }

// EqualKeywords is Equal for some keywords alone.
func (w *Walker) EqualKeywords(a, b *Node, names []string) bool {
	e := equality{w, map[[2]*Node]bool{}}
	return !slices.ContainsFunc(names, func(name string) bool { return !e.members(a.member(name), b.member(name)) })
}

// equality walks two schemas together. The first difference ends the walk, so a pair that was seen before is equal.
type equality struct {
	*Walker
	seen map[[2]*Node]bool
}

func (e equality) nodes(a, b *Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.IsAlias():
		return e.nodes(a.Ref, b)
	case b.IsAlias():
		return e.nodes(a, b.Ref)
	case e.seen[[2]*Node{a, b}]:
		return true
	}
	e.seen[[2]*Node{a, b}] = true
	if !e.Spend(1) || a.Types != b.Types || !e.nodes(a.Ref, b.Ref) {
		return false
	}
	for _, m := range a.members {
		if m.asserts() && !e.members(&m, b.member(m.name)) {
			return false
		}
	}
	return !slices.ContainsFunc(b.members, func(m member) bool { return m.asserts() && a.member(m.name) == nil })
}

func (e equality) members(a, b *member) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.shape != b.shape || len(a.subs) != len(b.subs):
		return false
	case a.shape == reference || a.shape == typeNames:
		return true // nodes has compared what they stand for
	case a.shape == names:
		return slices.Equal(slices.Sorted(slices.Values(texts(a.raw))), slices.Sorted(slices.Values(texts(b.raw))))
	case len(a.subs) == 0:
		return protocol.Equal(a.raw, b.raw)
	}
	theirs := make(map[string]*Node, len(b.subs))
	for _, p := range b.subs {
		theirs[p.Name] = p.Node
	}
	return !slices.ContainsFunc(a.subs, func(p Property) bool {
		if p.Node != nil {
			return !e.nodes(p.Node, theirs[p.Name])
		}
		mine, _ := protocol.ParseObject(a.raw)
		other, _ := protocol.ParseObject(b.raw)
		return !protocol.Equal(mine.Get(p.Name), other.Get(p.Name))
	})
}

package schema

import (
	"slices"

	"mcpproxy/internal/protocol"
)

// same reports whether two schemas differ only in annotations, in the order of keys and in where they use a $ref.
func (c *comparer) same(a, b *node) bool { return likeness{&c.walker, map[[2]*node]bool{}}.nodes(a, b) }

// sameKeywords is same for some keywords alone.
func (c *comparer) sameKeywords(a, b *node, names []string) bool {
	l := likeness{&c.walker, map[[2]*node]bool{}}
	return !slices.ContainsFunc(names, func(name string) bool { return !l.members(a.member(name), b.member(name)) })
}

// likeness is one walk over two schemas in step. The first difference ends it, so a pair seen before is alike.
type likeness struct {
	*walker
	seen map[[2]*node]bool
}

func (l likeness) nodes(a, b *node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.isAlias():
		return l.nodes(a.ref, b)
	case b.isAlias():
		return l.nodes(a, b.ref)
	case l.seen[[2]*node{a, b}]:
		return true
	}
	l.seen[[2]*node{a, b}] = true
	if !l.spend(1) || a.types != b.types || !l.nodes(a.ref, b.ref) {
		return false
	}
	for _, m := range a.members {
		if m.asserts() && !l.members(&m, b.member(m.name)) {
			return false
		}
	}
	return !slices.ContainsFunc(b.members, func(m member) bool { return m.asserts() && a.member(m.name) == nil })
}

func (l likeness) members(a, b *member) bool {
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
	theirs := make(map[string]*node, len(b.subs))
	for _, p := range b.subs {
		theirs[p.name] = p.node
	}
	return !slices.ContainsFunc(a.subs, func(p property) bool {
		if p.node != nil {
			return !l.nodes(p.node, theirs[p.name])
		}
		mine, _ := protocol.ParseObject(a.raw)
		other, _ := protocol.ParseObject(b.raw)
		return !protocol.Equal(mine.Get(p.name), other.Get(p.name))
	})
}

package openapi

import (
	"cmp"
	"slices"

	"mcpproxy/config/node"
)

const (
	// schemaBudget is how many bytes of definitions one schema takes in. In large documents nearly every schema
	// reaches all the others, so those that are further away are published as an outline.
	schemaBudget = 16 << 10
	// responseBudget is the same for a response, which is never published. Past it, definitions are shortened.
	responseBudget = 64 << 10
	// listBudget is the same for all the tools of one document together.
	listBudget = 4 << 20
	// repeatBudget is how many bytes may be spent on repeating a definition rather than referring to it.
	repeatBudget = 1 << 10
)

// uses lists the definition of each link in a converted schema.
func (c *converter) uses(root *node.Node) (found []*definition) {
	root.Walk(func(n *node.Node) {
		if def := c.links[n.Get("$ref")]; def != nil {
			found = append(found, def)
		}
	})
	return found
}

// bundle is the definitions that one schema reaches within the budget.
type bundle struct {
	*converter
	// kept has them nearest first, and count says how often each is referred to.
	kept  []*definition
	count map[*definition]int
	// truncated means that the budget left some out.
	truncated bool
	sizes     map[*definition]int
	// short has the shortened form of each of a response's definitions that is past the budget.
	short map[*definition]*node.Node
	// shared is set when they stay under the config's schemas.
	shared bool
}

func (c *converter) bundle(root *node.Node, peers int) *bundle {
	b := &bundle{converter: c, count: map[*definition]int{}, sizes: map[*definition]int{}}
	queue, budget := c.uses(root), min(schemaBudget, listBudget/max(peers, 1))
	for i, direct := 0, len(queue); i < len(queue); i++ {
		def := queue[i]
		if b.count[def] > 0 {
			b.count[def]++
			continue
		}
		// A lone definition is all that the schema has to say, so it is kept at any size.
		c.complete(def)
		if def.size > budget && (i > 0 || direct > 1) {
			b.truncated = true
			continue
		}
		b.kept, b.count[def], budget, queue = append(b.kept, def), 1, budget-def.size, append(queue, def.uses...)
	}
	return b
}

// responseBundle has all the definitions that a value needs, so that an example of it fits the document.
func (c *converter) responseBundle(root *node.Node) *bundle {
	b := &bundle{converter: c, count: map[*definition]int{}, sizes: map[*definition]int{}, short: map[*definition]*node.Node{}}
	queue, budget := c.uses(root), responseBudget
	for i := 0; i < len(queue); i++ {
		def := queue[i]
		b.count[def]++
		if b.count[def] > 1 {
			continue
		}
		c.complete(def)
		uses := def.uses
		if budget < 0 {
			b.short[def] = c.shortened(def.converted)
			uses = c.uses(b.short[def])
		}
		b.kept, budget, queue = append(b.kept, def), budget-def.size, append(queue, uses...)
	}
	return b
}

// shortened gives a schema that refers to other definitions only where a value can't do without them.
func (c *converter) shortened(n *node.Node) *node.Node {
	if c.uses(n) == nil {
		return n
	}
	out, isLinked := clone(n), func(part *node.Node) bool { return c.uses(part) != nil }
	if properties := n.Get("properties"); properties != nil {
		kept, required := object(), texts(n.Get("required"))
		for _, f := range fields(properties) {
			if short := c.shortened(f.Value); !isLinked(short) || slices.Contains(required, f.Key) {
				kept.Fields = append(kept.Fields, field(f.Key, short))
			}
		}
		set(out, "properties", kept)
	}
	if plain := slices.DeleteFunc(slices.Clone(items(n.Get("anyOf"))), isLinked); len(plain) > 0 {
		set(out, "anyOf", list(plain...))
	}
	return out
}

// expandedSize gives a definition's size with all that it uses written out, or more than repeatBudget if that has no end.
func (b *bundle) expandedSize(def *definition) int {
	if b.count[def] > 0 && b.sizes[def] == 0 {
		b.sizes[def] = repeatBudget + 1
		total := def.size
		for _, used := range def.uses {
			total += b.expandedSize(used)
		}
		b.sizes[def] = min(total, repeatBudget+1)
	}
	return b.sizes[def]
}

// inlined is never true of every definition in a cycle, since the way in is referred to twice.
func (b *bundle) inlined(def *definition) bool {
	return b.count[def] == 1 || b.expandedSize(def)*(b.count[def]-1) <= repeatBudget
}

// expand gives a converted schema with its links resolved. Parts that have none are shared, not copied.
func (b *bundle) expand(n *node.Node) *node.Node {
	if def := b.links[n.Get("$ref")]; def != nil {
		switch {
		case b.shared:
			return set(clone(n), "$ref", str("#/schemas/"+def.name))
		case b.count[def] == 0:
			return set(b.outline(def.converted, outlineDepth), "description", n.Get("description"))
		case b.inlined(def):
			return overlay(b.expand(cmp.Or(b.short[def], def.converted)), set(clone(n), "$ref", nil))
		}
		return n
	}
	out := n
	own := func() *node.Node {
		if out == n {
			out = &node.Node{Kind: n.Kind, Items: slices.Clone(n.Items), Fields: slices.Clone(n.Fields)}
		}
		return out
	}
	for i, item := range n.Items {
		if expanded := b.expand(item); expanded != item {
			own().Items[i] = expanded
		}
	}
	for i, f := range n.Fields {
		if expanded := b.expand(f.Value); expanded != f.Value {
			own().Fields[i].Value = expanded
		}
	}
	return out
}

const (
	// outlineDepth is how many levels of required fields an outline has.
	outlineDepth = 2
	// outlineScalarSize is how many bytes of rules, such as an enum, it keeps for a text or a number.
	outlineScalarSize = 256
)

// outline gives the least that a caller needs to write a valid value: its type and its required fields.
func (b *bundle) outline(n *node.Node, depth int) *node.Node {
	if def := b.links[n.Get("$ref")]; def != nil {
		b.complete(def)
		n = def.converted
	}
	if kind := typeOf(n); kind != "" && kind != "object" && kind != "array" && b.uses(n) == nil {
		if scalar := set(clone(n), "description", nil); len(scalar.JSON()) <= outlineScalarSize {
			return scalar
		}
	}
	out := object(field("type", n.Get("type")))
	if n.Get("items") != nil {
		set(out, "items", object())
	}
	if required := n.Get("required"); required != nil && depth > 0 {
		properties := object()
		for _, name := range texts(required) {
			set(properties, name, b.outline(n.Get("properties").Get(name), depth-1))
		}
		set(set(out, "properties", properties), "required", required)
	}
	return out
}

// selfContained gives root with the definitions that are not written out in place under $defs.
func (b *bundle) selfContained(root *node.Node) *node.Node {
	defs := object()
	for _, def := range b.kept {
		if !b.inlined(def) {
			defs.Fields = append(defs.Fields, field(def.name, b.expand(cmp.Or(b.short[def], def.converted))))
		}
	}
	return set(clone(b.expand(root)), "$defs", nonEmpty(defs))
}

// share gives root with references to named schemas, which it adds to. It gives nil if named schemas can't be used.
func (b *bundle) share(root, named *node.Node) *node.Node {
	// Under schemas, a map is read as a field list unless it is plainly a schema.
	readsAsFieldList := func(def *definition) bool {
		kind := text(def.converted.Get("type"))
		return kind != "object" && kind != "array" && !slices.ContainsFunc(def.converted.Fields, func(f node.Field) bool { return f.Value.Kind == node.List })
	}
	if b.truncated || slices.ContainsFunc(b.kept, readsAsFieldList) {
		return nil
	}
	b.shared = true
	for _, def := range b.kept {
		if named.Get(def.name) == nil {
			set(named, def.name, b.expand(cmp.Or(b.short[def], def.converted)))
		}
	}
	return b.expand(root)
}

// fieldList gives a closed object schema in its short spelling, if it has one.
func fieldList(params *node.Node) *node.Node {
	if params.Get("$defs") != nil {
		return params
	}
	out, required, yes := object(), texts(params.Get("required")), boolean(true)
	for _, f := range fields(params.Get("properties")) {
		if kind := f.Value.Get("type"); !slices.Contains(required, f.Key) {
			f.Value = object(slices.Concat(f.Value.Fields, []node.Field{field("optional", yes)})...)
		} else if len(f.Value.Fields) == 1 && is(kind, node.String) && f.Key != "type" {
			f.Value = kind
		}
		out.Fields = append(out.Fields, f)
	}
	return out
}

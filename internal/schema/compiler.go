package schema

import (
	"fmt"
	"slices"
	"strings"
)

// compiler is one pass over new documents and the files that they bring in.
type compiler struct {
	set      *Set
	nodes    []*Node
	problems []Problem
}

func (c *compiler) report(n *Node, keys []string, message, hint string) {
	c.add(n.doc, Problem{Path: extend(n.path, keys...), Message: message, Hint: hint})
}

func (c *compiler) reportKey(n *Node, key, message, hint string) {
	c.add(n.doc, Problem{Path: extend(n.path, key), OnKey: true, Message: message, Hint: hint})
}

// add records a problem. One inside a file is shown at the $ref in the config that led to the file.
func (c *compiler) add(doc *document, p Problem) {
	if doc.via != nil {
		p.Message = fmt.Sprintf("in %s: %s", doc.file, withPath(p.Path, p.Message))
		for ; doc.via != nil; doc = doc.via.doc {
			p.Path, p.OnKey = extend(doc.via.path, "$ref"), false
		}
	}
	p.Schema = doc.name
	c.problems = append(c.problems, p)
}

func (c *compiler) suggest(name string, choices []string, otherwise string) string {
	if near := c.set.options.Nearest(name, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return otherwise
}

func withPath(path []string, message string) string {
	if len(path) == 0 {
		return message
	}
	return fmt.Sprintf("at /%s: %s", strings.Join(path, "/"), message)
}

// finish links the new nodes, works out what depends on the links, and checks what needs the whole graph.
func (c *compiler) finish() {
	for i := 0; i < len(c.nodes); i++ { // linking can add nodes
		c.link(c.nodes[i])
	}
	for _, n := range c.nodes {
		c.resolveTypes(n)
	}
	for _, n := range c.nodes {
		if n.fieldList {
			n.requireFields()
		}
	}
	c.propagateFlags()
	for _, n := range c.nodes {
		c.checkWithLibrary(n)
		c.checkDefault(n)
	}
}

// resolveTypes works out a node's Admits and its default. It reports false on a cycle that consumes no part of the
// value. The nearest $ref is then reported and removed, since a validator would loop for ever.
func (c *compiler) resolveTypes(n *Node) bool {
	if n.resolving || n.resolved {
		return n.resolved
	}
	n.resolving = true
	if n.Ref != nil && !c.resolveTypes(n.Ref) {
		c.report(n, []string{"$ref"}, "this $ref leads back to itself without entering a field or an item", "")
		n.Ref = nil
	}
	ok := true
	n.each(onValue, func(sub *Node) { ok = ok && c.resolveTypes(sub) })
	n.resolving = false
	if !ok {
		return false
	}
	n.Admits = n.Types
	n.eachCertain(0, func(part *Node) {
		n.Admits &= part.Admits
		if part.hasDefault && !n.hasDefault {
			n.defaultValue, n.hasDefault = part.defaultValue, true
		}
	})
	for _, choices := range [...][]*Node{n.AnyOf, n.OneOf} {
		var either Types
		for _, choice := range choices {
			either |= choice.Admits
		}
		if choices != nil {
			n.Admits &= either
		}
	}
	n.resolved = true
	return true
}

// propagateFlags passes fills and drops up from each node to those that hold it or refer to it.
func (c *compiler) propagateFlags() {
	holders := map[*Node][]*Node{}
	for _, n := range c.nodes {
		n.drops = n.fieldList
		n.fills = slices.ContainsFunc(n.Properties, func(p Property) bool { return p.Node.hasDefault })
		n.each(onValue|onChosen, func(sub *Node) { holders[sub] = append(holders[sub], n) })
	}
	var pass func(n *Node)
	pass = func(n *Node) {
		for _, holder := range holders[n] {
			if n.fills && !holder.fills || n.drops && !holder.drops {
				holder.fills, holder.drops = holder.fills || n.fills, holder.drops || n.drops
				pass(holder)
			}
		}
	}
	for n := range holders {
		pass(n)
	}
}

// checkWithLibrary compiles a document with its library at load, where the library may reject more than parsing does.
func (c *compiler) checkWithLibrary(n *Node) {
	if n == n.doc.root && (n.doc.dialect <= draft7 || n.doc.dynamic) && len(c.problems) == 0 {
		if _, err := c.set.library.validator(n, n.usesDraftLibrary()); err != nil {
			c.report(n, nil, "invalid schema: "+strings.Join(strings.Fields(err.Error()), " "), "")
		}
	}
}

func (c *compiler) checkDefault(n *Node) {
	if c.set.skipDefaults || n.member("default") == nil {
		return
	}
	w := Walker{Steps: librarySteps}
	v := w.defaultOf(n, depth{})
	if w.Stopped != "" {
		c.report(n, []string{"default"}, "the default "+w.Stopped, "")
		return
	}
	if w.accepts(n, v) {
		return
	}
	if violations := n.validate(v); violations != nil {
		c.report(n, []string{"default"}, "the default breaks its own schema: "+Summary(violations), "")
	}
}

package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcpproxy/internal/protocol"
)

// Source is a schema as its author wrote it.
type Source struct {
	// Name is its key under "schemas"; Compile ignores it.
	Name string
	JSON protocol.Raw
	// Dir is where a relative $ref to a file starts from.
	Dir string
}

// Options is what a Set needs from the config.
type Options struct {
	// Named are the schemas that "#/schemas/NAME" reaches.
	Named []Source
	// ReadFile gives a file as JSON, whatever it is written in. Without it, no $ref reaches a file.
	ReadFile func(path string) ([]byte, error)
	// Nearest gives the choice that a name is likely a misspelling of, or "". Without it, nothing is suggested.
	Nearest func(name string, choices []string) string
}

// Problem is a mistake in a schema.
type Problem struct {
	// Schema is the named schema that it is in, or "" for the one being compiled.
	Schema string
	// Path leads into the JSON as the author wrote it.
	Path []string
	// OnKey means that the last key of Path is at fault, and not its value.
	OnKey         bool
	Message, Hint string
}

// Set holds the named schemas of one config, and the files and schemas compiled so far.
type Set struct {
	options Options
	named   map[string]*document

	mu       sync.Mutex // guards the rest, and the documents while they are being compiled
	files    map[string]*document
	compiled map[sourceKey]outcome
}

type sourceKey struct{ json, dir string }

type outcome struct {
	schema   *Schema
	problems []Problem
}

// NewSet checks the named schemas. The Set can be used despite problems, to find those of other schemas.
func NewSet(options Options) (*Set, []Problem) {
	if options.Nearest == nil {
		options.Nearest = func(string, []string) string { return "" }
	}
	s := &Set{options: options, named: map[string]*document{}, files: map[string]*document{}, compiled: map[sourceKey]outcome{}}
	docs := make([]*document, len(options.Named))
	for i, src := range options.Named {
		docs[i] = configDocument(src)
		s.named[src.Name] = docs[i]
	}
	c := compiler{set: s}
	for _, doc := range docs {
		c.parseSource(doc)
	}
	c.finish()
	return s, c.problems
}

func configDocument(src Source) *document {
	return &document{name: src.Name, dir: src.Dir, raw: src.JSON, dialect: draft2020, strict: true}
}

// Compile compiles a schema written in the config. It gives nil if there are problems.
func (s *Set) Compile(src Source) (*Schema, []Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := sourceKey{string(src.JSON), src.Dir}
	done, ok := s.compiled[key]
	if !ok {
		c, doc := compiler{set: s}, configDocument(Source{JSON: src.JSON, Dir: src.Dir})
		c.parseSource(doc)
		c.finish()
		done.problems = c.problems
		if len(c.problems) == 0 {
			done.schema = newSchema(doc.root, s.options.Nearest)
		}
		s.compiled[key] = done
	}
	return done.schema, slices.Clone(done.problems)
}

// CompileForeign compiles plain JSON Schema from elsewhere. Unknown keywords are allowed, formats are not
// asserted, and a $ref reaches only the schema itself.
func CompileForeign(raw protocol.Raw) (*Schema, error) {
	s, _ := NewSet(Options{})
	c, doc := compiler{set: s}, &document{raw: raw, dialect: draft2020, foreign: true}
	c.parsePlain(doc)
	c.finish()
	if len(c.problems) > 0 {
		return nil, errors.New(located(c.problems[0].Path, c.problems[0].Message))
	}
	return newSchema(doc.root, s.options.Nearest), nil
}

func located(path []string, message string) string {
	if len(path) == 0 {
		return message
	}
	return fmt.Sprintf("at /%s: %s", strings.Join(path, "/"), message)
}

// compiler is one pass over new documents and the files that they bring in.
type compiler struct {
	set      *Set
	nodes    []*node
	problems []Problem
}

func (c *compiler) report(n *node, keys []string, message, hint string) {
	c.add(n.doc, Problem{Path: extend(n.path, keys...), Message: message, Hint: hint})
}

func (c *compiler) reportKey(n *node, key, message, hint string) {
	c.add(n.doc, Problem{Path: extend(n.path, key), OnKey: true, Message: message, Hint: hint})
}

func (c *compiler) add(doc *document, p Problem) {
	if doc.via != nil {
		p.Message = fmt.Sprintf("in %s: %s", doc.file, located(p.Path, p.Message))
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

// finish links the new nodes, works out what depends on the links, and checks what needs the whole graph.
func (c *compiler) finish() {
	for i := 0; i < len(c.nodes); i++ { // linking can add nodes
		c.link(c.nodes[i])
	}
	for _, n := range c.nodes {
		c.settle(n)
	}
	for _, n := range c.nodes {
		if n.fieldList {
			n.requireFields()
		}
	}
	c.spread()
	for _, n := range c.nodes {
		c.checkWithLibrary(n)
		c.checkDefault(n)
	}
}

type progress uint8

const (
	started progress = iota + 1
	finished
)

// settle works out a node's types and default. It reports false if it has come round to a node that it is still
// working on: the nearest $ref is then cut, since a validator would go round for ever.
func (c *compiler) settle(n *node) bool {
	if n.settling != 0 {
		return n.settling == finished
	}
	n.settling = started
	if n.ref != nil && !c.settle(n.ref) {
		c.report(n, []string{"$ref"}, "this $ref leads back to itself without entering a field or an item", "")
		n.ref = nil
	}
	ok := true
	n.each(onValue, func(sub *node) { ok = ok && c.settle(sub) })
	if !ok {
		n.settling = 0
		return false
	}
	n.admits = n.types
	n.certain(0, func(part *node) {
		n.admits &= part.admits
		if part.hasFallback && !n.hasFallback {
			n.fallback, n.hasFallback = part.fallback, true
		}
	})
	for _, choices := range [...][]*node{n.anyOf, n.oneOf} {
		var either typeSet
		for _, choice := range choices {
			either |= choice.admits
		}
		if choices != nil {
			n.admits &= either
		}
	}
	n.settling = finished
	return true
}

// spread passes fills and drops up from each node to those that hold it or refer to it.
func (c *compiler) spread() {
	holders := map[*node][]*node{}
	for _, n := range c.nodes {
		n.drops = n.fieldList
		n.fills = slices.ContainsFunc(n.properties, func(p property) bool { return p.node.hasFallback })
		n.each(onValue|onChosen, func(sub *node) { holders[sub] = append(holders[sub], n) })
	}
	var pass func(n *node)
	pass = func(n *node) {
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

// checkWithLibrary has a library compile a document now, if it might object to more than parsing has found.
func (c *compiler) checkWithLibrary(n *node) {
	if n == n.doc.root && (n.doc.dialect <= draft7 || n.doc.dynamic) && len(c.problems) == 0 {
		if _, err := newValidator(n); err != nil {
			c.report(n, nil, "invalid schema: "+strings.Join(strings.Fields(err.Error()), " "), "")
		}
	}
}

func (c *compiler) checkDefault(n *node) {
	if n.doc.foreign || n.member("default") == nil {
		return
	}
	w := walker{steps: librarySteps}
	v := w.defaultOf(n, 0)
	if w.refusal != "" {
		c.report(n, []string{"default"}, "the default "+w.refusal, "")
		return
	}
	if w.accepts(n, v) {
		return
	}
	if violations := newSchema(n, c.set.options.Nearest).askLibrary(v); violations != nil {
		c.report(n, []string{"default"}, "the default breaks its own schema: "+Summary(violations), "")
	}
}

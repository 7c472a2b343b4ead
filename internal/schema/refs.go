package schema

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/protocol"
)

// registerIDs records the names that $id and $anchor give a node.
func (c *compiler) registerIDs(n *Node, object protocol.Object) {
	key := "$id"
	if n.doc.dialect == draft4 {
		key = "id"
	}
	address, anchor, _ := strings.Cut(object.Text(key), "#")
	if address != "" {
		if id, err := n.base.Parse(address); err != nil {
			c.report(n, []string{key}, fmt.Sprintf("%q must be a URL", key), "")
		} else {
			n.resource, n.base = n, id
			n.doc.targets[target{id: id.String()}] = n
		}
	}
	for _, name := range []string{anchor, object.Text("$anchor"), object.Text("$dynamicAnchor")} {
		if name != "" {
			n.doc.targets[target{resource: n.resource, fragment: name}] = n
		}
	}
}

// defaultBase is the URL that a relative $id or $ref starts from, until an $id gives another.
var defaultBase = &url.URL{Scheme: "file", Path: "/"}

// link finds what a node's reference stands for.
func (c *compiler) link(n *Node) {
	for _, m := range n.members {
		if m.shape != reference {
			continue
		}
		ref := texts(m.raw)[0]
		to, hint, err := c.resolve(n, ref)
		if err != nil {
			c.report(n, []string{m.name}, fmt.Sprintf("$ref %q: %v", ref, err), hint)
			continue
		}
		n.Ref, n.doc.linked = to, n.doc.linked || to.doc != n.doc
	}
}

func (c *compiler) resolve(n *Node, ref string) (to *Node, hint string, err error) {
	address, fragment, _ := strings.Cut(ref, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	resource := n.resource
	if address != "" {
		if resource, err = c.resource(n, address); err != nil {
			return nil, `a $ref takes "#/schemas/NAME" or the path of a local file`, err
		}
	} else if n.doc.strict && strings.HasPrefix(fragment, "/schemas/") {
		tokens := slices.Collect(jsontext.Pointer(fragment).Tokens())
		doc := c.set.named[tokens[1]]
		if doc == nil {
			hint = c.suggest(tokens[1], slices.Sorted(maps.Keys(c.set.named)), `define it under "schemas"`)
			return nil, hint, fmt.Errorf("there is no schema named %q", tokens[1])
		}
		resource, fragment = doc.root, ""
		if _, rest, ok := strings.Cut(ref[len("#/schemas/"):], "/"); ok {
			fragment = "/" + rest
		}
	}
	switch to = c.locate(resource, fragment); {
	case to == nil:
		return nil, `a named schema is written "#/schemas/NAME"`, errors.New("there is nothing at that place")
	case to.doc.file != "" && len(to.members) > 0 && !slices.ContainsFunc(to.members, func(m member) bool { return m.shape != unknown }):
		return nil, `a file holds plain JSON Schema; field lists go under "schemas"`, errors.New("it has no JSON Schema keyword")
	}
	return to, "", nil
}

// resource gives the schema with this $id, or else the root of a file.
func (c *compiler) resource(n *Node, address string) (*Node, error) {
	if id, err := n.base.Parse(address); err == nil && n.doc.targets[target{id: id.String()}] != nil {
		return n.doc.targets[target{id: id.String()}], nil
	}
	if strings.Contains(address, "://") || strings.HasPrefix(filepath.ToSlash(address), "//") {
		return nil, errors.New("schemas are never fetched from a URL")
	}
	if c.set.options.ReadFile == nil {
		return nil, errors.New("it lies outside the schema")
	}
	if unescaped, err := url.PathUnescape(address); err == nil {
		address = unescaped
	}
	path := filepath.Clean(address)
	if !filepath.IsAbs(path) {
		path = filepath.Join(n.doc.dir, path)
	}
	doc := c.set.files[path]
	if doc == nil {
		data, err := c.set.options.ReadFile(path)
		if err != nil {
			return nil, err
		}
		doc = c.set.newDocument(Source{JSON: data, Dir: filepath.Dir(path)})
		doc.file, doc.via = path, n
		c.set.files[path] = doc
		c.parsePlain(doc)
	}
	return doc.root, nil
}

// locate follows an anchor or a JSON pointer from a resource, and gives nil if it leads nowhere.
func (c *compiler) locate(resource *Node, fragment string) *Node {
	if fragment == "" {
		return resource
	}
	doc := resource.doc
	if doc.targets[target{}] == nil {
		doc.index()
	}
	if n := doc.targets[target{resource: resource, fragment: fragment}]; n != nil || fragment[0] != '/' {
		return n
	}
	keys := slices.Collect(jsontext.Pointer(fragment).Tokens())
	if n := doc.targets[pathTarget(extend(resource.path, keys...))]; n != nil {
		return n
	}
	// The place is under a key that JSON Schema does not know, such as OpenAPI's "components".
	raw := resource.raw
	for _, key := range keys {
		if object, err := protocol.ParseObject(raw); err == nil {
			raw = object.Get(key)
			continue
		}
		items, _ := protocol.ParseList(raw)
		i, err := strconv.Atoi(key)
		if err != nil || i < 0 || i >= len(items) {
			return nil
		}
		raw = items[i]
	}
	if raw == nil {
		return nil
	}
	n := c.newNode(doc, resource, keys, raw)
	doc.targets[target{resource: resource, fragment: fragment}] = n
	c.parseSchema(n)
	return n
}

func pathTarget(path []string) target { return target{fragment: fmt.Sprintf("%q", path)} }

// index makes every subschema of a document findable by its path. The zero target marks it as done.
func (d *document) index() {
	d.targets[target{}] = d.root
	for _, n := range reach(d.root, func(n *Node, visit func(*Node)) {
		for _, m := range n.members {
			for _, sub := range m.subs {
				visit(sub.Node)
			}
		}
	}) {
		d.targets[pathTarget(n.path)] = n
	}
}

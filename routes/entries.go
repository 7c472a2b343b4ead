package routes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/template"
)

// resourceEntry is the shape of an item of a template's list.
const resourceEntry = `{"type":"object","required":["uri"],"additionalProperties":false,"properties":{
	"uri":{"type":"string"},"name":{"type":"string"},"title":{"type":"string"},"description":{"type":"string"},"mimeType":{"type":"string"},
	"size":{"type":"integer","minimum":0},"annotations":` + resourceAnnotations + `,"icons":` + icons + `,"_meta":{"type":"object"}}}`

// listEntries compiles the resources that a template shows in resources/list.
func (c *compiler) listEntries(route *Route) {
	decl := route.Decl
	if decl.List == nil || route.Kind != protocol.Resource {
		return
	}
	if !route.IsTemplate() {
		c.Hint(decl.KeyAt("list"), "list is for a resource template, and this URI has no variables", "remove it: the resource is listed as it is")
		return
	}
	before := len(c.Problems)
	names := c.Templates.Names(&template.Reads{}, map[string]*expr.Shape{})
	for _, name := range []string{"params", "request", "client", "caller"} {
		names.Hide(name, name+" can't be read here: the list is made once, at load")
	}
	v, _ := names.Compile(decl.List).Constant()
	items, isList := v.([]any)
	if !isList && len(c.Problems) == before {
		c.Hint(decl.List.Pos, "list must be a list that is known at load", "give URIs, or maps with uri and any of name, title, description, mimeType and size")
	}
	shape, listed := c.BuiltIn(resourceEntry), map[string]bool{}
	route.MimeTypes = map[string]string{}
	for i := 0; i < len(items) && len(c.Problems) == before; i++ {
		entry, err := route.listEntry(items[i], shape)
		address := entry.Text("uri")
		if err == nil && listed[address] {
			err = fmt.Errorf("%q is listed twice", address)
		}
		if err != nil {
			c.Errorf(decl.List.Locate([]string{strconv.Itoa(i)}, false), "list[%d]: %v", i, err)
		}
		route.entries, route.MimeTypes[address], listed[address] = append(route.entries, entry), entry.Text("mimeType"), true
	}
}

// listEntry checks one item of a template's list, and fills in what it takes from the template.
func (rt *Route) listEntry(item any, shape *schema.Schema) (protocol.Object, error) {
	if address, ok := item.(string); ok {
		item = map[string]any{"uri": address}
	}
	if violations := shape.Validate(item); violations != nil {
		return nil, errors.New(schema.Summary(violations))
	}
	entry, err := protocol.ObjectOf(item.(map[string]any), &protocol.Order{Keys: []string{"uri", "name", "title", "description"}})
	address := entry.Text("uri")
	if _, fits := rt.Template.Match(address); err == nil && !fits {
		err = fmt.Errorf("%q does not fit the template", address)
	}
	if entry.Get("_meta") == nil {
		entry = entry.With("_meta", rt.Decl.Meta.JSON())
	}
	return entry.WithText("name", cmp.Or(entry.Text("name"), address)).WithText("mimeType", cmp.Or(entry.Text("mimeType"), rt.Decl.MimeType)), err
}

// addEntries lists what the declared templates have in their lists. Each is visible to those who may read it.
func (b *binding) addEntries() {
	b.entries = map[string]bool{}
	resources := b.index.lists[protocol.MethodListResources]
	for _, route := range b.index.all {
		for _, entry := range route.entries {
			address := entry.Text("uri")
			if b.entries[address] || b.index.find(protocol.Resource, address) != nil {
				continue
			}
			listed := *b.forName(route, address)
			listed.Name, listed.Template, listed.listed = address, nil, entry.Raw()
			b.entries[address], resources.routes = true, append(resources.routes, &listed)
		}
	}
}

// guardListedURIs shows a URI that is read through a template only to those whom that template lets read it.
func (b *binding) guardListedURIs() {
	listed := b.index.lists[protocol.MethodListResources].routes
	for i, route := range listed {
		served, _ := b.resource(route.Name)
		if served == nil || !served.IsTemplate() {
			continue
		}
		entry := *route
		entry.templatePins = served.settings.Pins
		if entry.allow != served.allow {
			entry.allow = entry.allow.And(served.allow)
		}
		listed[i] = &entry
	}
}

// sameContent reports whether two versions of a template are known to give the same for a URI.
func (t *Table) sameContent(old *Table, address string) bool {
	now, known := t.contentVersion(address)
	before, knownBefore := old.contentVersion(address)
	return known && knownBefore && now == before
}

// contentVersion gives text that changes when the content of a URI does. That is known only for a template with a list,
// whose body just works out a value from the URI and so is safe to run here.
func (t *Table) contentVersion(address string) (version string, known bool) {
	route, variables := t.resource(address)
	if route.Decl == nil || route.Decl.List == nil || route.own != nil {
		return "", false
	}
	if body := route.body; body.Effects || body.Writes || !readsOnlyName(&body.Reads) {
		return "", false
	}
	inv := engine.NewInvocation(t.env, &Request{}, route.endpoint.Callee, address)
	inv.Input.Value = variables
	got, err := policy.Chain(route.run(0), policy.Params(route.Params, nil))(context.Background(), inv)
	if err != nil {
		return route.settings.Hash() + "failed", true
	}
	return route.settings.Hash() + string(got.Fields.Raw()), true
}

// readsOnlyName reports whether request.name, which is the URI, is all that is read of a request.
func readsOnlyName(reads *template.Reads) bool {
	return !slices.ContainsFunc(reads.Paths, func(path []string) bool {
		return template.AboutCaller(path) && !slices.Equal(path, []string{"request", "name"})
	})
}

package routes

import (
	"cmp"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// entry gives a declared route as it is listed. Inherited is the entry of what it forwards to, or nil.
func (rt *Route) entry(inherited protocol.Object) protocol.Object {
	decl := rt.Decl
	entry := inherited
	if decl.Listed != nil {
		entry, _ = protocol.ParseObject(decl.Listed.JSON())
	}
	if rt.Kind != protocol.Resource {
		entry = entry.WithText("name", rt.Name)
	} else {
		key := "uri"
		if rt.IsTemplate() {
			key = "uriTemplate"
		}
		entry = entry.WithText(key, rt.Name).WithText("name", cmp.Or(decl.Name, entry.Text("name"), rt.Name)).WithText("mimeType", decl.MimeType)
	}
	entry = entry.WithText("title", decl.Title).WithText("description", decl.Description)
	if rt.Kind == protocol.Tool {
		entry = rt.withSchemas(entry)
	} else if rt.Kind == protocol.Prompt && rt.Params != nil {
		entry = entry.With("arguments", promptArguments(rt.Params))
	}
	return entry.With("annotations", decl.Annotations.JSON()).With("icons", decl.Icons.JSON()).With("_meta", decl.Meta.JSON())
}

func promptArguments(params *schema.Schema) protocol.Raw {
	fields, _ := params.Fields()
	arguments := make([]protocol.Raw, len(fields))
	for i, f := range fields {
		arguments[i] = protocol.Object{}.WithText("name", f.Name).WithText("description", f.Description).
			With("required", strconv.AppendBool(nil, f.Required)).Raw()
	}
	return protocol.List(arguments)
}

func (rt *Route) withSchemas(entry protocol.Object) protocol.Object {
	if rt.Params != nil {
		entry = entry.With("inputSchema", rt.Params.Published())
	} else if entry.Get("inputSchema") == nil {
		entry = entry.With("inputSchema", protocol.Raw(`{"type":"object"}`))
	}
	switch {
	case rt.Result == nil:
	case rt.Result.IsObject():
		entry = entry.With("outputSchema", rt.Result.Published())
	default:
		entry = entry.With("outputSchema", rt.Result.Wrapped())
	}
	return entry
}

// unpinned takes fixed arguments out of an upstream's tool or prompt.
func unpinned(entry protocol.Object, pinned []string) protocol.Object {
	if len(pinned) == 0 {
		return entry
	}
	drop := func(parent protocol.Object, key string, name func(protocol.Raw) string) protocol.Object {
		if parent.Get(key) == nil {
			return parent
		}
		return parent.With(key, protocol.List(slices.DeleteFunc(parent.List(key), func(raw protocol.Raw) bool { return slices.Contains(pinned, name(raw)) })))
	}
	if input := entry.Object("inputSchema"); input != nil {
		input = drop(input, "required", func(raw protocol.Raw) string { name, _ := protocol.Unquote(raw); return name })
		entry = entry.With("inputSchema", input.With("properties", input.Object("properties").Without(pinned...).Raw()).Raw())
	}
	return drop(entry, "arguments", func(raw protocol.Raw) string { argument, _ := protocol.ParseObject(raw); return argument.Text("name") })
}

// unlisted reports whether a route says "listed: false".
func (rt *Route) unlisted() bool {
	return rt.Decl != nil && rt.Decl.Listed != nil && rt.Decl.Listed.Text == "false"
}

// listedAsURI reports whether a resource's listed key shows it to be no template, whatever braces its name has.
func (rt *Route) listedAsURI() bool {
	return rt.unlisted() || rt.Decl.Listed.Get("uri") != nil && rt.Decl.Listed.Get("uriTemplate") == nil
}

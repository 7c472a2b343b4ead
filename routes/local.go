package routes

import (
	"cmp"
	"fmt"
	"strings"

	"mcpproxy/internal/protocol"
)

// Find gives the kind of thing that a typed name most likely means: what has that name, or else a method if it
// has a slash and a tool if not.
func (t *Table) Find(name string) protocol.Kind {
	for _, kind := range protocol.Kinds() {
		if t.routes[routeKey{kind, name}] != nil {
			return kind
		}
	}
	switch route, _ := t.resource(name); {
	// An exposed pattern such as "*" fits any name, so it counts only for one with a scheme.
	case route != nil && (route.ExposedBy == "" || strings.Contains(name, ":")) || strings.Contains(name, "://"):
		return protocol.Resource
	case strings.Contains(name, "/"):
		return protocol.Method
	}
	return protocol.Tool
}

// Unreached gives a sentence for each MCP upstream whose exposed things are missing, since its lists were never read.
func (t *Table) Unreached() (reasons []string) {
	for _, s := range t.services {
		if service := t.deps.Upstreams.MCP[s.name]; service != nil && s.decl.Expose != nil && service.Catalog() == nil {
			cause := cmp.Or(t.deps.Upstreams.Health(s.name).LastError, "it has not given its lists")
			reasons = append(reasons, t.deps.Masker.Text(fmt.Sprintf("what upstream %q exposes is missing: %s", s.name, cause)))
		}
	}
	return reasons
}

// Request makes the request of a client in this process. That client has every capability that the config could
// ask for, and wants progress and logs.
func (t *Table) Request(kind protocol.Kind, name string, params protocol.Object) *Request {
	req := &Request{
		Method: name, Params: params.Without("_meta"), Version: string(protocol.Latest), LogLevel: "debug",
		Meta:   params.Object("_meta").With(protocol.MetaProgressToken, protocol.Int(1)),
		Client: protocol.Client{Info: protocol.Object{}.WithText("name", "mcpproxy").WithText("version", t.deps.Version).Raw(), Capabilities: t.everyCapability()},
	}
	switch kind {
	case protocol.Tool, protocol.Prompt:
		req.Method, req.Params = kind.Request(), protocol.Object{}.WithText("name", name).With("arguments", req.Params.Raw())
	case protocol.Resource:
		req.Method, req.Params = kind.Request(), protocol.Object{}.WithText("uri", name)
	}
	return req
}

func (t *Table) everyCapability() protocol.Raw {
	none := protocol.Raw("{}")
	extensions := map[string]any{}
	for _, m := range t.extensions {
		extensions[m.Name] = none
	}
	for _, route := range t.Routes {
		for _, name := range route.requires {
			if strings.Contains(name, "/") {
				extensions[name] = none
			}
		}
	}
	declared, _ := protocol.Marshal(map[string]any{ // all of it is JSON
		"elicitation": protocol.Raw(`{"form":{},"url":{}}`), "sampling": none, "roots": none, "extensions": extensions,
	})
	return declared
}

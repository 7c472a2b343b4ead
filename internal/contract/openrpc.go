package contract

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// OpenRPC gives the contract as an OpenRPC 1.3 document. Its methods are the custom methods and the notifications
// that a client may send; what OpenRPC has no place for is under keys that start with x-mcp.
func (c *Contract) OpenRPC() string {
	shared := &components{suffixes: map[string]string{}}
	var methods []protocol.Raw
	others := map[protocol.Kind][]protocol.Raw{}
	for _, route := range c.Routes {
		method := shared.method(withListed(route)).Raw()
		if route.Kind == protocol.Method || route.Kind == protocol.Notification && route.Acts {
			methods = append(methods, method)
		}
		others[route.Kind] = append(others[route.Kind], method)
	}
	info := protocol.Object{}.WithText("title", c.Name).WithText("version", cmp.Or(c.Version, "0")).WithText("description", c.Instructions)
	doc := protocol.Object{}.WithText("openrpc", "1.3.2").With("info", info.Raw()).With("methods", protocol.List(methods)).
		With("x-mcp-extensions", c.Extensions.Raw())
	for _, kind := range []protocol.Kind{protocol.Notification, protocol.Tool, protocol.Prompt, protocol.Resource, protocol.Trigger} {
		doc = doc.With("x-mcp-"+string(kind)+"s", listOrNil(others[kind], slices.Clone))
	}
	doc = doc.With("x-mcp-unknown-offline", listOrNil(c.Exposures, func(e Exposure) protocol.Raw {
		return protocol.Object{}.WithText("kind", string(e.Kind)).WithText("pattern", e.Pattern).
			With("except", listOrNil(e.Except, protocol.Quote)).With("restricted", trueOrNil(e.Allow != "")).Raw()
	}))
	if len(shared.schemas) > 0 {
		doc = doc.With("components", protocol.Object{}.With("schemas", shared.schemas.Raw()).Raw())
	}
	return protocol.Indented(doc.Raw()) + "\n"
}

// method gives a route of any kind as a Method Object.
func (c *components) method(route *routes.RouteInfo) protocol.Object {
	m := protocol.Object{}.WithText("name", route.Name).WithText("summary", route.Decl.Title).WithText("description", route.Decl.Description)
	if id := route.Decl.Extension; id != "" {
		m = m.With("tags", protocol.List([]protocol.Raw{protocol.Object{}.WithText("name", id).Raw()}))
	}
	m = c.withParams(m.WithText("paramStructure", "by-name"), route)
	if route.Kind != protocol.Notification {
		result := protocol.Raw("{}")
		if route.Result != nil {
			bundled := resultSchema(route)
			result = c.embed(bundled)(bundled.Raw())
		}
		m = m.With("result", protocol.Object{}.WithText("name", "result").With("schema", result).Raw()).With("errors", errorObjects(route))
	}
	return m.With("examples", examplePairing(route)).With("x-mcp-requires", listOrNil(route.Requires, protocol.Quote)).
		With("x-mcp-sends", listOrNil(route.Sends, protocol.Quote)).With("x-mcp-restricted", trueOrNil(route.Allow != "")).
		WithText("x-mcp-runs", startedBy(route)).With("x-mcp-forwarded", trueOrNil(route.Forward != nil)).
		With("x-mcp-task", taskSettings(route)).With("x-mcp-built-in", trueOrNil(route.Helper)).With("x-mcp-search", trueOrNil(route.Searchable))
}

// withParams lists each param, the required ones first as OpenRPC has it, and adds the schema of them all, which
// holds the rules that span several.
func (c *components) withParams(m protocol.Object, route *routes.RouteInfo) protocol.Object {
	if route.Params == nil {
		return m.With("params", list(route.Variables, func(name string) protocol.Raw {
			return protocol.Object{}.WithText("name", name).With("schema", protocol.Raw("{}")).Raw()
		}))
	}
	bundled := route.Params.Bundled()
	convert := c.embed(bundled)
	var required, optional []protocol.Raw
	for _, f := range fieldsOf(bundled, bundled.Object("$defs")) {
		descriptor := protocol.Object{}.WithText("name", f.name).WithText("description", merged(object(f.schema)).Text("description")).
			With("required", trueOrNil(f.required)).With("schema", convert(f.schema)).Raw()
		switch {
		case f.name == "": // OpenRPC can't name it
		case f.required:
			required = append(required, descriptor)
		default:
			optional = append(optional, descriptor)
		}
	}
	return m.With("params", protocol.List(append(required, optional...))).With("x-mcp-params", convert(bundled.Raw()))
}

// errorObjects gives one error for each known code, since OpenRPC wants them unique.
func errorObjects(route *routes.RouteInfo) protocol.Raw {
	var codes []int
	messages := map[int][]string{}
	for _, f := range route.Failures {
		if messages[f.Code] == nil && f.Code != 0 {
			codes = append(codes, f.Code)
		}
		messages[f.Code] = append(messages[f.Code], f.Message)
	}
	return listOrNil(codes, func(code int) protocol.Raw {
		return protocol.Object{}.With("code", protocol.Int(code)).WithText("message", strings.Join(messages[code], "; ")).Raw()
	})
}

func examplePairing(route *routes.RouteInfo) protocol.Raw {
	params := exampleOf(route.Params)
	if params == nil || route.Params == nil && route.Result == nil {
		return nil
	}
	named := func(m protocol.Member) protocol.Raw {
		return protocol.Object{}.WithText("name", m.Name).With("value", m.Value).Raw()
	}
	pair := protocol.Object{}.WithText("name", "example").With("params", list(object(params).Without(""), named))
	if result := exampleResult(route); result != nil {
		pair = pair.With("result", named(protocol.Member{Name: "result", Value: result}))
	}
	return protocol.List([]protocol.Raw{pair.Raw()})
}

// listOrNil is list, but gives nil for no items, so that their key is left out.
func listOrNil[T any](items []T, write func(T) protocol.Raw) protocol.Raw {
	if len(items) == 0 {
		return nil
	}
	return list(items, write)
}

// trueOrNil gives true, or nil so that its key is left out.
func trueOrNil(set bool) protocol.Raw {
	if !set {
		return nil
	}
	return protocol.Raw("true")
}

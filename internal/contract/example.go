package contract

import (
	"math/rand/v2"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/routes"
)

// exampleOf gives the same value for a schema each time, or nil if none can be made. No schema gives {}.
func exampleOf(s *schema.Schema) protocol.Raw {
	if s == nil {
		return protocol.Raw("{}")
	}
	raw, _ := example.New(s).JSON(rand.New(rand.NewPCG(1, 1)))
	return raw
}

// wraps reports whether the route's value reaches clients as {"result": value}.
func wraps(route *routes.RouteInfo) bool {
	return route.Result != nil && route.Kind != protocol.Resource && route.Kind != protocol.Trigger && !route.Result.IsObject()
}

// resultSchema gives the schema of the route's value as clients get it. The route must have one.
func resultSchema(route *routes.RouteInfo) protocol.Object {
	if route.Task.MayOutlastCall() {
		if published, err := schema.CompileForeign(route.Entry.Get("outputSchema")); err == nil {
			return published.Bundled()
		}
	}
	bundled := route.Result.Bundled()
	if !wraps(route) {
		return bundled
	}
	return protocol.Object{}.WithText("type", "object").
		With("properties", protocol.Object{}.With("result", bundled.Without("$defs").Raw()).Raw()).
		With("required", protocol.Raw(`["result"]`)).With("$defs", bundled.Get("$defs"))
}

// exampleResult gives a value that fits resultSchema, or nil.
func exampleResult(route *routes.RouteInfo) protocol.Raw {
	if route.Result == nil {
		return nil
	}
	value := exampleOf(route.Result)
	if value != nil && wraps(route) {
		return protocol.Object{}.With("result", value).Raw()
	}
	return value
}

// exampleMessage gives the method and params of a message that uses the route, or nil.
func exampleMessage(route *routes.RouteInfo) protocol.Raw {
	method, params := route.Name, exampleOf(route.Params)
	if params == nil || route.Params == nil && route.Forward != nil {
		return nil
	}
	named := protocol.Object{}.WithText("name", route.Name)
	switch route.Kind {
	case protocol.Trigger:
		if route.Params == nil {
			return nil
		}
		return params
	case protocol.Tool:
		method, params = protocol.MethodCallTool, named.With("arguments", params).Raw()
	case protocol.Prompt:
		method, params = protocol.MethodGetPrompt, named.With("arguments", protocol.TextArguments(object(params)).Raw()).Raw()
	case protocol.Resource:
		if len(route.Variables) > 0 {
			return nil
		}
		method, params = protocol.MethodReadResource, protocol.Object{}.WithText("uri", route.Name).Raw()
	}
	return protocol.Object{}.WithText("method", method).With("params", params).Raw()
}

// object gives the members of an object, and none for any other value, such as the schema true.
func object(raw protocol.Raw) protocol.Object {
	members, _ := protocol.ParseObject(raw)
	return members
}

func mapSlice[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func list[T any](items []T, write func(T) protocol.Raw) protocol.Raw {
	return protocol.List(mapSlice(items, write))
}

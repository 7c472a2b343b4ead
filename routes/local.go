package routes

import (
	"strings"

	"mcpproxy/internal/protocol"
)

// Request makes the request for a name that a person typed: a method, or a tool if it has no slash.
// Its client has every capability that the config could ask for, and wants progress and logs.
func (t *Table) Request(name string, params protocol.Object) *Request {
	req := &Request{
		Method: name, Params: params.Without("_meta"), Version: string(protocol.Latest), LogLevel: "debug",
		Meta:   params.Object("_meta").With(protocol.MetaProgressToken, protocol.Int(1)),
		Client: protocol.Client{Info: protocol.Object{}.WithText("name", "mcpproxy").WithText("version", t.deps.Version).Raw(), Capabilities: t.everyCapability()},
	}
	if !strings.Contains(name, "/") {
		req.Method, req.Params = protocol.MethodCallTool, protocol.Object{}.WithText("name", name).With("arguments", req.Params.Raw())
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

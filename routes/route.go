package routes

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
)

// Route is one thing that a client can call. It is never changed once it is in a Plan or a Table.
type Route struct {
	compile.Route
	// ExposedBy names the upstream that exposes it, or is empty.
	ExposedBy string
	// Mocked means that this is the route as --mock serves it.
	Mocked bool

	// body is nil for a route that exists only as a mock, and mock for one that is the same when it is mocked.
	body *compile.Body
	mock *mockBody
	// method is the name of the method that a tool was made from by as_tool.
	method string
	guard  *policy.Guard
	// hash changes when anything that decides its results does.
	hash       string
	completers map[string]*Route

	// callee and handler are set by bind.
	callee  *engine.Callee
	handler policy.Handler
	// listed is its entry in one of a table's lists, or nil.
	listed protocol.Raw
}

// bind gives the route ready to serve, behind a chain of just the middleware that it needs.
func (rt Route) bind() *Route {
	rt.callee = &engine.Callee{
		Kind: rt.Kind, Name: rt.Name, Hash: rt.hash, Timeout: rt.Timeout, Mocked: rt.Mocked, Templated: rt.IsTemplate(), Format: rt.Format(rt.Kind).Of,
	}
	decl := cmp.Or(rt.Decl, &config.Route{})
	cache := decl.Cache
	if rt.Mocked {
		cache = 0
	}
	program := &rt.body.Program
	run := func(ctx context.Context, inv *engine.Invocation) (Result, error) {
		return engine.Run(ctx, program, inv)
	}
	if constant, ok := rt.body.Constant[rt.Kind]; ok {
		run = func(context.Context, *engine.Invocation) (Result, error) { return constant, nil }
	}
	rt.handler = policy.Chain(run,
		policy.Allow(rt.guard),
		policy.Requires(decl.Requires, rt.body.Needs),
		policy.RateLimit(decl.RateLimit, rt.rateCounter()),
		policy.Params(rt.Params, rt.body.Reads.Params),
		policy.Resume(rt.Kind),
		policy.Cache(cache, rt.body),
	)
	return &rt
}

// rateCounter names what the route's rate limit counts. A method and its tool are one route.
func (rt *Route) rateCounter() string {
	name := string(rt.Kind) + ":" + rt.Name
	if rt.method != "" {
		name = string(protocol.Method) + ":" + rt.method
	}
	if rt.Mocked {
		return "mock:" + name
	}
	return name
}

// IsTemplate reports whether a route is a resource with variables.
func (rt *Route) IsTemplate() bool { return rt.Template != nil }

// CallsUpstream reports whether a call of the route may reach an upstream.
func (rt *Route) CallsUpstream() bool { return len(rt.body.Backends) > 0 || rt.ExposedBy != "" }

// forwardsTo gives the thing of its own kind that the route passes calls on to, or nil. It inherits that one's entry.
func (rt *Route) forwardsTo() *backend.Target {
	if rt.body == nil || rt.body.Forward == nil || rt.body.Forward.Kind != rt.Kind {
		return nil
	}
	return rt.body.Forward
}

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

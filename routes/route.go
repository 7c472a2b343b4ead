package routes

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/rules"
)

// Route is one thing that a client can call, or a trigger. It is never changed once it is in a Plan or a Table.
type Route struct {
	compile.Route
	// ExposedBy names the upstream that exposes it, or is empty.
	ExposedBy string
	// Mocked means that this is the route as --mock serves it.
	Mocked bool

	// recorded means that it answers by replay, in a recording.
	recorded bool
	// adoptsTasks is set on an exposed tool whose upstream's tasks extension is exposed too.
	adoptsTasks bool
	// pack is the one that declares it or its upstream, or nil.
	pack *config.Pack
	// body is nil for a route that exists only as a mock, and mock for one that is the same when it is mocked.
	body *compile.Body
	mock *mockBody
	// helper is set, in place of the steps of its body, on a tool of the proxy's own.
	helper engine.Handler
	// live is its real body, where body is a mock or a refusal in its place.
	live *compile.Body
	// method is the name of the method that a tool was made from by as_tool.
	method string
	// guard is its own and its upstream's, and own has its keys that a rule can have too. Either may be nil.
	guard *policy.Guard
	own   *rules.Rule
	// hash changes when anything that decides its results does, but for its rules.
	hash       string
	completers map[string]*Route
	dedupe     dedupe
	// entries are what a template shows in resources/list.
	entries []protocol.Object

	// described is the route as rules see it, or nil if there are none, and settings what they come to. In a Plan, both go
	// only by the config.
	described *rules.Subject
	settings  *rules.Settings
	// The rest is set by bind. allow is guard with those of its rules.
	endpoint *engine.Endpoint
	allow    *policy.Guard
	// callsUpstream counts the steps around its body, and the routes that it calls.
	callsUpstream bool
	// variants has the route under other sets of rules, for the names that those reach.
	variants *sync.Map
	// listed is its entry in one of a table's lists, or as search_tools gives it, or nil.
	listed protocol.Raw
	// listedFor is set where that entry tells of guarded routes. It gives the entry for a caller who sees only some.
	listedFor func(visible func(*Route) bool) protocol.Raw
	// ownOutputSchema is what listed would have if it did not admit word that the route's task is still running, or nil.
	ownOutputSchema protocol.Raw
	// upstreamOutput is the output schema that an MCP upstream lists for it, or nil.
	upstreamOutput protocol.Raw
	// templatePins is set on an entry of resources/list that is read through a template with fixed variables.
	templatePins *policy.Pins
}

// IsTemplate reports whether a route is a resource with variables.
func (rt *Route) IsTemplate() bool { return rt.Template != nil }

// CallsUpstream reports whether a call of the route may reach an upstream.
func (rt *Route) CallsUpstream() bool { return rt.callsUpstream }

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

package routes

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// passage lets the custom methods and notifications that fit some patterns through to an upstream.
type passage struct {
	service         *service
	method, message *Route
}

// exposes reports whether the upstream's thing of this name is served without a route of its own.
func (t *Table) exposes(s *service, patterns []string, kind protocol.Kind, name string) bool {
	return protocol.MatchAny(patterns, name) && !protocol.MatchAny(s.decl.Expose.Exclude, name) && !t.covered[target{s.name, kind, name}]
}

// front gives what a route stands in front of, so that there is no way round it. A route that combines
// several calls stands in front of none but the one that its own mcp key names.
func front(targets []target, decl *config.Body) *target {
	if len(targets) == 0 {
		return nil
	}
	last := targets[len(targets)-1]
	if decl.MCP == nil && (decl.HTTP == nil || decl.HTTP.Operation == "") && slices.ContainsFunc(targets, func(other target) bool { return other != last }) {
		return nil
	}
	return &last
}

// forwarder gives the route for something exposed.
func forwarder(s *service, kind protocol.Kind, name, upstreamName string) *Route {
	call := &mcpStep{target: target{s.name, kind, upstreamName}, service: s, last: true, asks: true, stop: stop{open: true}}
	return &Route{
		Kind: kind, Name: name, ExposedBy: s.name, guard: s.guard, hash: s.hash, timeout: max(defaultTimeout, s.decl.Timeout),
		body: &body{steps: []*step{{do: call.run, resume: call.resume, info: &StepInfo{Action: "mcp"}}}, reads: s.reads, services: []*service{s}, forward: &call.target, front: &call.target},
	}
}

// withExposedBody gives a route that has only a mock the live body of what an MCP upstream exposes under its name, if
// anything. The guards of both apply.
func (t *Table) withExposedBody(route *Route) *Route {
	for _, s := range t.services {
		expose := s.decl.Expose
		if expose == nil || s.decl.Type != "mcp" {
			continue
		}
		name, patterns, listed := route.Name, expose.Methods, route.Kind == protocol.Method
		if route.Kind == protocol.Tool || route.Kind == protocol.Prompt {
			name, listed = strings.CutPrefix(name, expose.Prefix)
			patterns = map[protocol.Kind][]string{protocol.Tool: expose.Tools, protocol.Prompt: expose.Prompts}[route.Kind]
			listed = listed && t.offered[target{s.name, route.Kind, name}] != nil
		}
		if listed && t.exposes(s, patterns, route.Kind, name) {
			live, both := forwarder(s, route.Kind, route.Name, name), *route
			both.body, both.guard, both.timeout = live.body, route.guard.and(s.guard), max(route.timeout, live.timeout)
			return &both
		}
	}
	return route
}

// expose adds what an MCP upstream serves through the proxy. Catalog is nil if it has never been reached.
func (t *Table) expose(s *service, catalog *upstream.Catalog) {
	expose := s.decl.Expose
	if len(expose.Methods) > 0 {
		t.passages = append(t.passages, passage{s, forwarder(s, protocol.Method, s.name+":*", ""), forwarder(s, protocol.Notification, s.name+":*", "")})
	}
	if catalog == nil {
		return
	}
	for _, m := range catalog.Extensions {
		if t.exposes(s, expose.Extensions, "", m.Name) && t.extensions.Get(m.Name) == nil {
			t.extensions = t.extensions.With(m.Name, m.Value)
		}
	}
	for _, tool := range catalog.Tools {
		name := tool.Text("name")
		if _, err := protocol.FindMirrors(tool.Get("inputSchema")); err != nil {
			t.deps.Logger.Warn("left out a tool that clients would refuse", zap.String("upstream", s.name), zap.String("tool", name), zap.Error(err))
		} else if t.exposes(s, expose.Tools, protocol.Tool, name) {
			t.addExposed(forwarder(s, protocol.Tool, expose.Prefix+name, name), listable(tool).WithText("name", expose.Prefix+name))
		}
	}
	for _, prompt := range catalog.Prompts {
		if name := prompt.Text("name"); t.exposes(s, expose.Prompts, protocol.Prompt, name) {
			t.addExposed(forwarder(s, protocol.Prompt, expose.Prefix+name, name), prompt.WithText("name", expose.Prefix+name))
		}
	}
	t.exposeResources(s, catalog)
}

// listable mends what in an upstream's tool would cost a client the whole list.
func listable(tool protocol.Object) protocol.Object {
	if input := tool.Object("inputSchema"); input.Text("type") != "object" {
		tool = tool.With("inputSchema", input.WithText("type", "object").Raw())
	}
	return tool.Without("execution")
}

func (t *Table) addExposed(route *Route, entry protocol.Object) {
	first := t.routes[routeKey{route.Kind, route.Name}]
	if route.Decl == nil && t.deps.Mocks.covers(route) {
		route = mockExposed(route, entry)
	}
	if first == nil {
		t.add(route, entry)
	} else if first.ExposedBy != "" {
		t.deps.Logger.Warn("two upstreams expose one name, and the first declared wins", zap.String(string(route.Kind), route.Name),
			zap.String("served", first.ExposedBy), zap.String("hidden", route.ExposedBy))
	}
}

// passage finds the route for a custom name that no route declares, or gives nil.
func (t *Table) passage(kind protocol.Kind, name string) *Route {
	if protocol.Reserved(name) {
		return nil
	}
	// Many servers run a method whether or not it has an id, so leaving it out, or adding it, must be no way round a route.
	other := protocol.Method
	if kind == protocol.Method {
		other = protocol.Notification
	}
	for _, p := range t.passages {
		switch {
		case t.routes[routeKey{other, name}] != nil || t.covered[target{p.service.name, other, name}]:
		case !t.exposes(p.service, p.service.decl.Expose.Methods, kind, name):
		case protocol.MatchAny(t.deps.Mocks, name) && kind == protocol.Method:
			return mockExposed(p.method, nil)
		case protocol.MatchAny(t.deps.Mocks, name):
			return nil
		case kind == protocol.Method:
			return p.method
		default:
			return p.message
		}
	}
	return nil
}

package routes

import (
	"fmt"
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

func (c *compiler) checkExpose(s *service) {
	expose := s.decl.Expose
	if expose == nil {
		return
	}
	if expose.Prefix != "" && protocol.CheckToolName(expose.Prefix) != nil {
		c.errorf(expose.At("prefix"), `prefix %q may have only letters, digits, "_", "-" and "."`, expose.Prefix)
	}
	for _, pattern := range expose.Methods {
		if protocol.Reserved(pattern) {
			c.hint(expose.At("methods"), fmt.Sprintf("the pattern %q can never match: that namespace is the protocol's", pattern),
				"expose tools, prompts and resources with the keys of those names")
		}
		for _, other := range c.plan.services {
			if clash := overlapping(pattern, expose, other.decl.Expose); clash != "" {
				c.hint(expose.At("methods"), fmt.Sprintf("the method pattern %q overlaps %q of upstream %q", pattern, clash, other.name),
					`a method can go to only one upstream: give each its own prefix, as in expose: {methods: ["acme/*"], tools: ["*"]}`)
			}
		}
	}
}

// overlapping gives a method pattern of theirs that some name fits along with pattern, or "".
func overlapping(pattern string, ours, theirs *config.Expose) string {
	if theirs == nil || protocol.MatchAny(theirs.Exclude, pattern) {
		return ""
	}
	for _, other := range theirs.Methods {
		if overlap(pattern, other) && !protocol.MatchAny(ours.Exclude, other) {
			return other
		}
	}
	return ""
}

func overlap(a, b string) bool {
	if !strings.Contains(a, "*") || !strings.Contains(b, "*") {
		return protocol.Match(a, b) || protocol.Match(b, a)
	}
	// With a star on both sides, whatever lies between the ends can be had by one long name.
	headA, headB := a[:strings.Index(a, "*")], b[:strings.Index(b, "*")]
	tailA, tailB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}

// exposes reports whether the upstream's thing of this name is served without a route of its own.
func (t *Table) exposes(s *service, patterns []string, kind Kind, name string) bool {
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
func forwarder(s *service, kind Kind, name, upstreamName string) *Route {
	call := &mcpStep{target: target{s.name, kind, upstreamName}, service: s, last: true}
	return &Route{
		Kind: kind, Name: name, ExposedBy: s.name, hash: s.hash, timeout: max(defaultTimeout, s.decl.Timeout),
		body: &body{steps: []*step{{do: call.run}}, reads: s.reads, forward: &call.target},
	}
}

// expose adds what an MCP upstream serves through the proxy. Catalog is nil if it has never been reached.
func (t *Table) expose(s *service, catalog *upstream.Catalog) {
	expose := s.decl.Expose
	if len(expose.Methods) > 0 {
		t.passages = append(t.passages, passage{s, forwarder(s, Method, s.name+":*", ""), forwarder(s, Notification, s.name+":*", "")})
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
		if name := tool.Text("name"); name != "" && t.exposes(s, expose.Tools, Tool, name) {
			t.addExposed(forwarder(s, Tool, expose.Prefix+name, name), tool.WithText("name", expose.Prefix+name).Without("execution"))
		}
	}
}

func (t *Table) addExposed(route *Route, entry protocol.Object) {
	first := t.routes[routeKey{route.Kind, route.Name}]
	if first == nil {
		t.add(route, entry)
	} else if first.ExposedBy != "" {
		t.deps.Logger.Warn("two upstreams expose one name, and the first declared wins", zap.String(string(route.Kind), route.Name),
			zap.String("served", first.ExposedBy), zap.String("hidden", route.ExposedBy))
	}
}

// passage finds the route for a custom name that no route declares, or gives nil.
func (t *Table) passage(kind Kind, name string) *Route {
	if protocol.Reserved(name) {
		return nil
	}
	// Many servers run a method whether or not it has an id, so leaving it out, or adding it, must be no way round a route.
	other := Method
	if kind == Method {
		other = Notification
	}
	for _, p := range t.passages {
		switch {
		case t.routes[routeKey{other, name}] != nil || t.covered[target{p.service.name, other, name}]:
		case !t.exposes(p.service, p.service.decl.Expose.Methods, kind, name):
		case kind == Method:
			return p.method
		default:
			return p.message
		}
	}
	return nil
}

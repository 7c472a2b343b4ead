package routes

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
)

// guarded reports whether a route restricts the calls that it makes.
func (rt *Route) guarded() bool {
	return len(rt.body.Pins) > 0 || rt.Decl.Allow != nil || rt.body.Asks || rt.own.Guards()
}

// hides gives what a declared route keeps its upstreams from exposing, so that no client has a way round it: the
// thing that it stands in front of, and, if it has a guard, each thing that it calls that is not read-only.
func (rt *Route) hides(readOnly func(backend.Target) bool) (hidden []backend.Target) {
	if rt.body == nil || rt.ExposedBy != "" || rt.Kind == protocol.Trigger { // which stands between no client and an upstream
		return nil
	}
	if rt.body.Wraps != nil {
		hidden = append(hidden, *rt.body.Wraps)
	}
	if !rt.guarded() {
		return hidden
	}
	called := slices.Concat(rt.body.Targets, rt.body.SpelledOut)
	for _, to := range called {
		if onlyCall := len(rt.body.Backends) == 1 && len(called) == 1; onlyCall || to.Kind != protocol.Prompt && to.Kind != protocol.Resource && !readOnly(to) {
			hidden = append(hidden, to)
		}
	}
	return hidden
}

// hiddenBy gives all that some routes hide. A mock hides what its live body does.
func hiddenBy(routes []*Route, readOnly func(backend.Target) bool) map[backend.Target]bool {
	hidden := map[backend.Target]bool{}
	for _, route := range routes {
		for _, to := range route.hides(readOnly) {
			hidden[to] = true
		}
	}
	return hidden
}

// checkBypasses warns where a route guards or pins a read-only call that a client can also make by itself.
// Declared has the names of the declared tools.
func (c *compiler) checkBypasses(hidden map[backend.Target]bool, declared map[string]bool) {
	for _, route := range c.plan.Routes {
		if route.ExposedBy != "" || route.body == nil || route.method != "" || route.Kind == protocol.Trigger {
			continue
		}
		c.Begin(route.pack, route.Kind, route.Name)
		for _, write := range route.body.BlindWrites {
			if route.guarded() && c.exposesOperation(write.Upstream, func(op *config.Operation) bool { return op.Method == write.Method }) {
				c.Warn(write.Pos, fmt.Sprintf("upstream %q exposes %s operations, and which of them this link leads to is unknown, so none is hidden", write.Upstream, write.Method),
					"call it with operation, which hides it; or add it to the upstream's expose.exclude")
			}
		}
		called := slices.Concat(route.body.Targets, route.body.SpelledOut)
		for i, to := range called {
			if hidden[to] || slices.Index(called, to) < i || !c.exposesOperation(to.Upstream, func(op *config.Operation) bool { return op.Name == to.Name }) {
				continue
			}
			e := c.plan.exposure(to.Upstream)
			if key := route.bypassedKey(to, e); key != "" && !declared[e.Expose.Prefix+to.Name] {
				c.Warn(route.Decl.Pos(), fmt.Sprintf("upstream %q also exposes %q, so a caller can get round %s", e.Name, to.Name, key), "add it to the upstream's expose.exclude")
			}
		}
	}
}

func (c *compiler) exposesOperation(upstream string, fits func(*config.Operation) bool) bool {
	return upstream != "" && slices.ContainsFunc(c.plan.Routes, func(route *Route) bool { return route.ExposedBy == upstream && fits(route.Operation) })
}

// bypassedKey names what a client would get round by calling an exposed thing in place of the route, or gives "".
func (rt *Route) bypassedKey(to backend.Target, e *exposedUpstream) string {
	switch {
	case rt.Kind == protocol.Trigger:
	case slices.Contains(rt.body.Pins, to) || rt.Decl.Fixed != nil:
		return "fixed"
	case rt.Decl.Allow != nil && e.Expose.Allow == nil:
		return "allow"
	}
	return ""
}

// offerWarning is a key of Plan.warned.
type offerWarning struct {
	route    string
	to       backend.Target
	argument string
}

// checkOffered warns where a route calls a tool, or pins an argument, that is not in its upstream's catalogue.
// It is also checkBypasses for MCP upstreams, of whose tools only the catalogue says which are read-only.
func (b *binding) checkOffered(route *Route) {
	live := cmp.Or(route.body, &compile.Body{})
	for _, to := range live.Targets {
		if to.Kind != protocol.Tool || b.catalogs[to.Upstream] == nil {
			continue
		}
		warn := func(message, argument string, more ...zap.Field) {
			if _, said := b.warned.LoadOrStore(offerWarning{route.Name, to, argument}, true); !said {
				b.env.Logger.Warn(message, append(more, zap.String("route", route.Name), zap.String("upstream", to.Upstream), zap.String("tool", to.Name))...)
			}
		}
		tool := b.offered[to]
		if tool == nil {
			warn("a route calls a tool that its upstream does not list", "")
		}
		if e := b.exposure(to.Upstream); tool != nil && e != nil && e.exposes(protocol.Tool, to.Name, b.hidden) && route.bypassedKey(to, e) != "" {
			warn("a read-only tool that a route guards is also exposed; add it to the upstream's expose.exclude", "exposed")
		}
		arguments := tool.Object("inputSchema").Object("properties")
		if live.Fixed == nil || *live.Forward != to || arguments == nil {
			continue
		}
		for _, name := range live.Fixed.Keys() {
			if arguments.Get(name) == nil {
				warn("a route pins an argument that the tool does not list", name, zap.String("argument", name), zap.Strings("arguments", arguments.Order().Keys))
			}
		}
	}
}

// refuseIfMispinned gives a route that refuses every call in place of one that pins a misspelt argument, which would leave the
// real one to the caller. Any other route comes back as it is.
func (b *binding) refuseIfMispinned(route *Route) *Route {
	if route.body.Fixed == nil || route.Mocked {
		return route
	}
	listed := b.offered[*route.body.Forward].Object("inputSchema").Object("properties")
	for _, pinned := range route.body.Fixed.Keys() {
		meant := node.Nearest(pinned, listed.Filter(route.body.Fixed.Lacks).Order().Keys)
		if listed.Get(pinned) != nil || meant == "" {
			continue
		}
		return route.refusing(fmt.Sprintf("its fixed has %q, but the upstream's tool takes %q", pinned, meant))
	}
	return route
}

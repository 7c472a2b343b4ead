package routes

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/policy"
)

// exposedUpstream is an upstream whose things are served without routes of their own.
type exposedUpstream struct {
	*backend.Backend
	Expose *config.Expose
	// guard covers all that it exposes.
	guard *policy.Guard
	hash  string
}

func (p *Plan) exposure(upstream string) *exposedUpstream {
	if i := slices.IndexFunc(p.exposures, func(e *exposedUpstream) bool { return e.Name == upstream }); i >= 0 {
		return p.exposures[i]
	}
	return nil
}

// patterns gives those that choose an MCP upstream's things of one kind, and the prefix that their names get.
func (e *exposedUpstream) patterns(kind protocol.Kind) (patterns []string, prefix string) {
	switch {
	case e.Decl.Type != "mcp":
		return nil, ""
	case kind == protocol.Tool:
		return e.Expose.Tools, e.Expose.Prefix
	case kind == protocol.Prompt:
		return e.Expose.Prompts, e.Expose.Prefix
	case kind == protocol.Resource:
		return e.Expose.Resources, ""
	}
	return e.Expose.Methods, ""
}

// exposes reports whether an MCP upstream's thing of this name is chosen, and neither excluded nor hidden.
func (e *exposedUpstream) exposes(kind protocol.Kind, name string, hidden map[backend.Target]bool) bool {
	patterns, _ := e.patterns(kind)
	return protocol.MatchAny(patterns, name) && !protocol.MatchAny(e.Expose.Exclude, name) && !hidden[e.Target(kind, name)]
}

// exposesMethod is exposes for a method or a notification. One in a namespace of the protocol may reach the things of that
// namespace, so unless all of those are exposed, a pattern must spell the namespace out.
func (e *exposedUpstream) exposesMethod(kind protocol.Kind, name string, hidden map[backend.Target]bool) bool {
	if !protocol.InProtocolNamespace(name) || !e.exposes(kind, name, hidden) {
		return e.exposes(kind, name, hidden)
	}
	namespace, _, _ := strings.Cut(name, "/")
	spelledOut := func(pattern string) bool {
		return strings.HasPrefix(pattern, namespace+"/") && protocol.Match(pattern, name)
	}
	mayBeURI := func(pattern string) bool { return strings.Contains(pattern, ":") || strings.HasPrefix(pattern, "*") }
	allResources := slices.Contains(e.Expose.Resources, "*") && !slices.ContainsFunc(e.Expose.Exclude, mayBeURI)
	// The entries of a directory are checked one by one.
	harmless := namespace == "resources" && allResources || namespace == "notifications" || name == methodReadDirectory && len(e.Expose.Resources) > 0
	return protocol.CheckCustomName(name, "any") == nil &&
		(slices.ContainsFunc(e.Expose.Methods, spelledOut) || len(e.Expose.Extensions) > 0 && harmless)
}

// exposures compiles the expose key of each upstream.
func (c *compiler) exposures() {
	for _, b := range c.Backends.All {
		expose := b.Decl.Expose
		if expose == nil {
			continue
		}
		c.Begin(b.Decl.Pack, "upstream", b.Name)
		e := &exposedUpstream{Backend: b, Expose: expose, guard: policy.CompileGuard(c.Templates, expose.Allow, &c.plan.Scopes)}
		e.hash = c.Templates.Hash(b.Decl.Node, []byte(b.Hash))
		if expose.Prefix != "" && protocol.CheckToolName(expose.Prefix) != nil {
			c.Errorf(expose.At("prefix"), `prefix %q may have only letters, digits, "_", "-" and "."`, expose.Prefix)
		}
		c.checkMethodPatterns(e)
		c.plan.exposures = append(c.plan.exposures, e)
	}
}

func (c *compiler) checkMethodPatterns(e *exposedUpstream) {
	expose := e.Expose
	patterns, _ := e.patterns(protocol.Method)
	for _, pattern := range patterns {
		if protocol.Reserved(pattern) || pattern == "tools/*" || pattern == "prompts/*" {
			c.Hint(expose.At("methods"), fmt.Sprintf("the pattern %q names the protocol's own methods, which are never passed through", pattern),
				"expose tools, prompts and resources with the keys of those names")
		}
		for _, other := range c.plan.exposures {
			theirs := other.Expose.Methods
			i := slices.IndexFunc(theirs, func(their string) bool {
				return protocol.Overlap(pattern, their) && !protocol.MatchAny(expose.Exclude, their)
			})
			if i >= 0 && other.Decl.Type != "http" && !e.sharesExtension(other) && !protocol.MatchAny(other.Expose.Exclude, pattern) {
				c.Hint(expose.At("methods"), fmt.Sprintf("the method pattern %q overlaps %q of upstream %q", pattern, theirs[i], other.Name),
					`unless both expose the same extension, a method can go to only one upstream: give each its own prefix, as in expose: {methods: ["acme/*"], tools: ["*"]}`)
			}
		}
	}
}

// longNameWarning is a key of Plan.warned.
type longNameWarning struct{ upstream, tool string }

// warnOfLongName warns, once, of an exposed tool that clients may refuse for its upstream's prefix.
func (b *binding) warnOfLongName(route *Route) {
	if route.Kind != protocol.Tool || len(route.Name) <= protocol.PortableName || len(route.Name)-len(b.exposure(route.ExposedBy).Expose.Prefix) > protocol.PortableName {
		return
	}
	if _, said := b.warned.LoadOrStore(longNameWarning{route.ExposedBy, route.Name}, true); !said {
		b.env.Logger.Warn(fmt.Sprintf("prefix takes a tool's name past %d characters, which many clients refuse; shorten it", protocol.PortableName),
			zap.String("upstream", route.ExposedBy), zap.String("tool", route.Name))
	}
}

// sharesExtension reports whether two upstreams may expose the same extension, and so the same methods.
func (e *exposedUpstream) sharesExtension(other *exposedUpstream) bool {
	return slices.ContainsFunc(e.Expose.Extensions, func(ours string) bool {
		return slices.ContainsFunc(other.Expose.Extensions, func(theirs string) bool { return protocol.Overlap(ours, theirs) })
	})
}

package routes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

// The methods in this file tell what the routes of a Plan promise to clients, with no upstream at hand.

// Live reports whether the route is served without --mock.
func (rt *Route) Live() bool { return rt.body != nil }

// Acts reports whether the route has a body, which a notification that is only declared lacks.
func (rt *Route) Acts() bool { return hasBody(&rt.Decl.Body) }

// Entry gives the route as it is listed, less what it would inherit from an MCP upstream.
func (rt *Route) Entry() protocol.Object { return rt.entry(nil) }

// Forwards reports whether an MCP upstream supplies the description and schemas that the route lacks.
func (rt *Route) Forwards() bool { return rt.body.forward != nil && rt.body.forward.kind == rt.Kind }

// Front names the upstream's thing that the route hides. The upstream is "" if there is none.
func (rt *Route) Front() (upstream string, kind Kind, name string) {
	to := cmp.Or(rt.body.front, &target{})
	return to.upstream, to.kind, to.name
}

// Variables gives the names in a resource template.
func (rt *Route) Variables() []string { return rt.variables() }

// Same cheaply reports whether two routes were compiled from the same text, schemas and guard.
func (rt *Route) Same(other *Route) bool { return rt.hash == other.hash && rt.Allow() == other.Allow() }

// Allow gives the rule that guards the route as it was written, or "".
func (rt *Route) Allow() string {
	if rt.guard == nil {
		return ""
	}
	return rt.guard.source
}

// Requires gives what a client must declare, with what the questions that are always asked imply.
func (rt *Route) Requires() []string {
	names := slices.Clone(rt.requires)
	for _, q := range rt.body.needs {
		names = append(names, q.Capability())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Sends gives the notifications that the route's own steps can send, in the order in which they are written.
func (rt *Route) Sends() (methods []string) {
	rt.eachStep(func(s *config.Step) {
		if s.Notify != nil && !slices.Contains(methods, s.Notify.Method) {
			methods = append(methods, s.Notify.Method)
		}
	})
	return methods
}

// Failure is one way in which a route can fail.
type Failure struct {
	// Code is zero if an expression gives it.
	Code int
	// Message is that of a fail step, with "…" for each expression, or says when the proxy gives this error.
	Message string
}

// Failures gives the route's errors, less the timeout and the internal error that any route can give.
func (rt *Route) Failures() (all []Failure) {
	add := func(possible bool, code int, message string) {
		if f := (Failure{code, message}); possible && !slices.Contains(all, f) {
			all = append(all, f)
		}
	}
	add(rt.Params != nil, protocol.CodeInvalidParams, "The params do not fit their schema")
	add(len(rt.Requires()) > 0, protocol.CodeMissingCapability, "The client did not declare a required capability")
	add(rt.guard != nil, protocol.CodeForbidden, "The caller is not allowed to use it")
	add(rt.Decl.Has("rate_limit"), protocol.CodeRateLimited, "The caller is over its rate limit")
	rt.eachStep(func(s *config.Step) {
		if s.Fail != nil {
			code := protocol.CodeFailed
			if written := s.Fail.Code; written != nil && written.Kind != config.Null {
				code, _ = strconv.Atoi(written.Text)
			}
			add(true, code, outline(cmp.Or(s.Fail.Message, &config.Node{}).Text))
		}
		for _, q := range s.Ask {
			add(!q.Value.Optional, protocol.CodeFailed, "A question was declined or cancelled")
		}
	})
	calls := len(rt.body.services) > 0
	add(calls, protocol.CodeBadUpstream, "An upstream answered with an error")
	add(calls, protocol.CodeUnavailable, "An upstream can't be reached")
	add(calls, protocol.CodeTimeout, "An upstream is too slow")
	return all
}

// outline gives a template's text without its expressions, which are no business of a client's.
func outline(text string) string {
	parts := strings.Split(text, "${{")
	for i := 1; i < len(parts); i++ {
		end := strings.LastIndex(parts[i], "}}")
		if end < 0 {
			end = len(parts[i]) - len("}}")
		}
		parts[i] = parts[i][end+len("}}"):]
	}
	return cmp.Or(strings.Join(parts, "…"), "…")
}

func (rt *Route) eachStep(visit func(*config.Step)) {
	var walk func([]*config.Step)
	walk = func(steps []*config.Step) {
		for _, s := range steps {
			if s == nil {
				continue
			}
			visit(s)
			walk(s.Parallel)
			if s.Each != nil {
				walk(s.Each.Steps)
			}
			if s.Repeat != nil {
				walk(s.Repeat.Steps)
			}
		}
	}
	walk(flatten(&rt.Decl.Body))
	walk(rt.Decl.OnError)
}

// Extensions gives the settings of each declared extension.
func (p *Plan) Extensions() protocol.Object { return p.extensions }

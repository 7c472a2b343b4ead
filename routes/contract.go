package routes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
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
func (rt *Route) Front() (upstream string, kind protocol.Kind, name string) {
	to := cmp.Or(rt.body.front, &target{})
	return to.upstream, to.kind, to.name
}

// Exposed names one thing of an upstream.
type Exposed struct {
	Upstream string
	Kind     protocol.Kind
	Name     string
}

// MayHide gives what the route keeps MCP upstreams from exposing, if none of their tools is read-only.
func (rt *Route) MayHide() (hidden []Exposed) {
	for _, to := range rt.hides(func(target) bool { return false }) {
		hidden = append(hidden, Exposed{to.upstream, to.kind, to.name})
	}
	return hidden
}

// Fixed gives the names of the arguments that the route pins when it forwards.
func (rt *Route) Fixed() []string {
	if rt.body.fixed == nil {
		return nil
	}
	return rt.body.fixed.Order().Keys
}

// Target names what the route forwards to. The upstream is "" unless it Forwards.
func (rt *Route) Target() (upstream, name string) {
	if !rt.Forwards() {
		return "", ""
	}
	return rt.body.forward.upstream, rt.body.forward.name
}

// Listed reports whether the route does not say "listed: false".
func (rt *Route) Listed() bool { return !rt.unlisted() }

// Described gives the route with what its listed key tells clients in place of what it does not declare.
// A schema that can't be read stays nil.
func (rt *Route) Described() *Route {
	if rt.Decl.Listed == nil {
		return rt
	}
	twin, decl, entry := *rt, *rt.Decl, rt.Entry()
	twin.Decl, decl.Title, decl.Description, decl.MimeType = &decl, entry.Text("title"), entry.Text("description"), cmp.Or(decl.MimeType, entry.Text("mimeType"))
	decl.Annotations = cmp.Or(decl.Annotations, decl.Listed.Get("annotations"))
	input := decl.Listed.Get("inputSchema").JSON()
	if arguments := entry.List("arguments"); rt.Kind == protocol.Prompt && arguments != nil {
		input = argumentsSchema(arguments)
	}
	if rt.Params == nil && input != nil {
		twin.Params, _ = schema.CompileForeign(input)
	}
	if output := entry.Get("outputSchema"); rt.Result == nil && output != nil {
		twin.Result, _ = schema.CompileForeign(output)
	}
	return &twin
}

// argumentsSchema is the reverse of promptArguments.
func argumentsSchema(arguments []protocol.Raw) protocol.Raw {
	var (
		properties protocol.Object
		required   []protocol.Raw
	)
	for _, raw := range arguments {
		argument, _ := protocol.ParseObject(raw) // what is no map has no name
		name := argument.Text("name")
		properties = properties.With(name, protocol.Object{}.WithText("type", "string").WithText("description", argument.Text("description")).Raw())
		if argument.True("required") {
			required = append(required, protocol.Quote(name))
		}
	}
	return protocol.Object{}.WithText("type", "object").With("properties", properties.Raw()).With("required", protocol.List(required)).Raw()
}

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
	add(rt.Params != nil && (rt.Decl.Listed == nil || rt.Decl.Params != nil), protocol.CodeInvalidParams, "The params do not fit their schema")
	add(len(rt.Requires()) > 0, protocol.CodeMissingCapability, "The client did not declare a required capability")
	add(rt.guard != nil, protocol.CodeForbidden, "The caller is not allowed to use it")
	add(rt.Decl.Has("rate_limit"), protocol.CodeRateLimited, "The caller is over its rate limit")
	rt.eachStep(func(s *config.Step) {
		if s.Fail != nil {
			code := protocol.CodeFailed
			if written := s.Fail.Code; written != nil && written.Kind != node.Null {
				code, _ = strconv.Atoi(written.Text)
			}
			add(true, code, outline(cmp.Or(s.Fail.Message, &node.Node{}).Text))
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
	walk(append(flatten(&rt.Decl.Body), rt.Decl.OnError...), visit)
}

// Extensions gives the settings of each declared extension.
func (p *Plan) Extensions() protocol.Object { return p.extensions }

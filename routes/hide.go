package routes

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// guardKey names the key with which a route restricts the calls that it makes, or gives "".
func (rt *Route) guardKey() string {
	switch {
	case len(rt.body.pins) > 0:
		return "fixed"
	case rt.Decl.Allow != nil:
		return "allow"
	case rt.body.asks:
		return "ask"
	}
	return ""
}

// hides gives what a declared route keeps its upstreams from exposing, so that no client has a way round it: the
// thing that it stands in front of, and, if it has a guard, each thing that it calls that is not read-only.
func (rt *Route) hides(readOnly func(target) bool) (hidden []target) {
	if rt.body == nil || rt.ExposedBy != "" {
		return nil
	}
	if rt.body.front != nil {
		hidden = append(hidden, *rt.body.front)
	}
	if rt.guardKey() == "" {
		return hidden
	}
	for _, to := range slices.Concat(rt.body.targets, rt.body.spelledOut) {
		if onlyCall := len(rt.body.services) == 1; onlyCall || to.kind != Prompt && to.kind != Resource && !readOnly(to) {
			hidden = append(hidden, to)
		}
	}
	return hidden
}

// readOnlyOperation reports whether a target is an OpenAPI operation whose method changes nothing.
func (p *Plan) readOnlyOperation(to target) bool {
	s := p.service(to.upstream)
	if s == nil || s.decl.API == nil {
		return false
	}
	op := s.decl.API.Find(to.name)
	return op != nil && upstream.Reads(op.Method)
}

// readOnlyTool reports whether an MCP upstream says of a tool that it changes nothing.
func (t *Table) readOnlyTool(to target) bool {
	return t.offered[to].Object("annotations").True("readOnlyHint")
}

// pathPattern is a URL path as segments, in which * stands for a value.
type pathPattern []string

var pathVariable = regexp.MustCompile(`(?s)\$\{\{.*?\}\}|\{[^{}]*\}`)

// patternOf takes the path of an operation or of an http step. Many servers ignore letter case and a last slash.
func patternOf(path string) pathPattern {
	return segmentsOf(pathVariable.ReplaceAllString(path, "*"))
}

func segmentsOf(path string) []string {
	return strings.Split(strings.Trim(strings.ToLower(path), "/"), "/")
}

// covers reports whether each path that fits the other pattern fits this one.
func (p pathPattern) covers(other pathPattern) bool {
	return slices.EqualFunc(p, other, protocol.Match)
}

// fits reports whether an escaped path fits the pattern.
func (p pathPattern) fits(path string) bool {
	return slices.EqualFunc(p, segmentsOf(path), func(pattern, segment string) bool {
		plain, _ := url.PathUnescape(segment) // the proxy escaped it
		return protocol.Match(pattern, strings.ToLower(plain))
	})
}

// spelledOut gives the operation that an http step calls without naming it: the most specific one that has its method
// and covers its path. It gives nil if there is none.
func spelledOut(api *config.API, method, path string) (found *config.Operation) {
	called := patternOf(path)
	for _, op := range api.Operations {
		if op.Method != method {
			continue
		}
		if pattern := patternOf(op.Path); pattern.covers(called) && (found == nil || patternOf(found.Path).covers(pattern)) {
			found = op
		}
	}
	return found
}

// withheldPaths has the paths of the operations that an upstream does not expose, by their method.
type withheldPaths map[string][]pathPattern

// within gives those that a path value of an operation could spell, as "search" does in /users/{name}.
func (w withheldPaths) within(op *config.Operation) (found []pathPattern) {
	own := patternOf(op.Path)
	for _, other := range w[op.Method] {
		if own.covers(other) && !other.covers(own) {
			found = append(found, other)
		}
	}
	return found
}

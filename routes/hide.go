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

// guarded reports whether a route restricts the calls that it makes.
func (rt *Route) guarded() bool { return len(rt.body.pins) > 0 || rt.Decl.Allow != nil || rt.body.asks }

// hides gives what a declared route keeps its upstreams from exposing, so that no client has a way round it: the
// thing that it stands in front of, and, if it has a guard, each thing that it calls that is not read-only.
func (rt *Route) hides(readOnly func(target) bool) (hidden []target) {
	if rt.body == nil || rt.ExposedBy != "" {
		return nil
	}
	if rt.body.front != nil {
		hidden = append(hidden, *rt.body.front)
	}
	if !rt.guarded() {
		return hidden
	}
	called := slices.Concat(rt.body.targets, rt.body.spelledOut)
	for _, to := range called {
		if onlyCall := len(rt.body.services) == 1 && len(called) == 1; onlyCall || to.kind != protocol.Prompt && to.kind != protocol.Resource && !readOnly(to) {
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

// pathPattern is a URL path as segments, in which * stands for a value. A step's may have ** for any segments.
type pathPattern []string

var pathVariable = regexp.MustCompile(`\{[^{}]*\}`)

// patternOf takes the path of an operation.
func patternOf(path string) pathPattern {
	return segmentsOf(pathVariable.ReplaceAllString(path, "*"))
}

// segmentsOf ignores letter case and extra slashes, as many servers do.
func segmentsOf(path string) []string {
	return strings.FieldsFunc(strings.ToLower(path), func(c rune) bool { return c == '/' })
}

// pathOfLink gives the part of a link's outline that an operation's path would have.
func pathOfLink(link, upstreamURL string) string {
	link, _, _ = strings.Cut(link, "?")
	base, err := url.Parse(upstreamURL)
	if err != nil {
		return link
	}
	link = strings.TrimPrefix(link, base.Scheme+"://"+base.Host)
	if !strings.HasPrefix(link, "/") {
		return "**/" + link // it starts from the latest reply
	}
	return strings.TrimPrefix(link, strings.TrimSuffix(base.Path, "/"))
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

// spelledOut gives the operations that an http step may call without naming them. Of those that have its method and
// cover its path, that is the most specific one, or all if the path has **.
func spelledOut(api *config.API, method string, called pathPattern) (found []*config.Operation) {
	gap := slices.Index(called, "**")
	for _, op := range api.Operations {
		if op.Method != method {
			continue
		}
		switch pattern := patternOf(op.Path); {
		case gap >= 0:
			tail := called[gap+1:]
			if len(pattern) >= len(called) && pattern[:gap].covers(called[:gap]) && (slices.Contains(tail, "**") || pattern[len(pattern)-len(tail):].covers(tail)) {
				found = append(found, op)
			}
		case pattern.covers(called) && (found == nil || patternOf(found[0].Path).covers(pattern)):
			found = []*config.Operation{op}
		}
	}
	return found
}

type operationPath struct {
	name    string
	pattern pathPattern
}

// withheldPaths has the paths of the operations that an upstream does not expose, by their method.
type withheldPaths map[string][]operationPath

// within gives those that a path value of an operation could spell, as "search" does in /users/{name}.
func (w withheldPaths) within(op *config.Operation) (found []operationPath) {
	own := patternOf(op.Path)
	for _, other := range w[op.Method] {
		if own.covers(other.pattern) && !other.pattern.covers(own) {
			found = append(found, other)
		}
	}
	return found
}

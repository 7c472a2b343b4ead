package routes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// CheckMocks reports what stands in the way of serving with these mocks.
func (p *Plan) CheckMocks(mocks Mocks) node.Problems {
	var report node.Reporter
	for _, route := range p.Routes {
		switch {
		case route.mock == nil || !mocks.covers(route):
		case route.mock.sampled:
			if _, err := route.Example(rand.New(rand.NewPCG(1, 1))); err != nil {
				report.Problems.Hintf(route.Decl.At("result"), "add examples to the schema, or give the route a mock body", "%s %q: %v", route.Kind, route.Name, err)
			}
		case route.mock.blank && route.Kind != protocol.Notification:
			report.Warn(route.Decl.Pos(), fmt.Sprintf("%s %q has no result schema, so its mock answers {}", route.Kind, route.Name), route.mockHint())
		}
	}
	for _, e := range p.exposures {
		if e.Decl.Type == "mcp" && mocks.All() {
			report.Warn(e.Decl.KeyAt("expose"), fmt.Sprintf("upstream %q has no schemas offline, so under --mock nothing of it is exposed", e.Name), recordHint)
		}
	}
	for _, pattern := range mocks {
		switch at := (node.Pos{File: "--mock"}); {
		case pattern == "*" || slices.ContainsFunc(p.Routes, Mocks{pattern}.covers):
		case pattern == "" || pattern != strings.TrimSpace(pattern):
			report.Problems.Hintf(at, "separate patterns with one comma and no space", "%q matches no route", pattern)
		case p.mayExpose(pattern, protocol.Method, protocol.Tool, protocol.Prompt, protocol.Resource) == "":
			report.Problems.Hintf(at, "patterns match the names of routes, and * stands for any text", "%q matches no route", pattern)
		}
	}
	return report.Problems
}

// mayExpose names the first MCP upstream that could expose a name of these kinds which fits a pattern, or gives "".
func (p *Plan) mayExpose(pattern string, kinds ...protocol.Kind) string {
	for _, e := range p.exposures {
		for _, kind := range kinds {
			exposed, prefix := e.patterns(kind)
			if slices.ContainsFunc(exposed, func(other string) bool { return overlap(pattern, prefix+other) }) {
				return e.Name
			}
		}
	}
	return ""
}

// warnOfIdleMocks names the patterns that fit nothing, now that the upstreams' lists are known.
func (t *Table) warnOfIdleMocks() {
	for _, pattern := range t.mocks {
		// Methods, and the URIs of a template, are on no list.
		unlisted := strings.ContainsAny(pattern, "/:") && t.mayExpose(pattern, protocol.Method, protocol.Resource) != ""
		if pattern != "*" && !unlisted && !slices.ContainsFunc(t.index.all, Mocks{pattern}.covers) {
			t.env.Logger.Warn("a --mock pattern matches nothing that is listed, so what it was meant for may be live", zap.String("pattern", pattern))
		}
	}
}

// whyUnknown gives what to add to the error for an unknown name that a live upstream might have had, or "".
func (t *Table) whyUnknown(kind protocol.Kind, name string) string {
	if !t.mocks.All() {
		return ""
	}
	if from := t.mayExpose(name, kind); from != "" {
		return fmt.Sprintf(". Under --mock nothing of upstream %s is exposed; %s", from, recordHint)
	}
	return ""
}

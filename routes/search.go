package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/toolsearch"
)

// The usual names of the tools with which a client finds and calls those that have "search: true".
const (
	searchTool   = "search_tools"
	callReadTool = "call_read_tool"
	callTool     = "call_tool"
)

const searchParams = `{"type":"object","properties":{` +
	`"query":{"type":"string","minLength":1,"maxLength":1000,"description":"What you want to do, in a few words, such as \"list open invoices\"; or a tool's name."},` +
	`"limit":{"type":"integer","minimum":1,"maximum":50,"default":5,"description":"The most tools to give."}},` +
	`"required":["query"],"additionalProperties":false}`

// Searchable reports whether the route is a tool that search_tools finds, and tools/list leaves out.
func (rt *Route) Searchable() bool { return rt.sizeControls().Search && !rt.unlisted() }

// checkSearch reports a search key on a route that can't be searched for.
func (c *compiler) checkSearch(route *Route) {
	switch decl := route.Decl; {
	case !decl.Has("search"):
	case route.Kind != protocol.Tool && decl.AsTool == "":
		c.Hint(decl.KeyAt("search"), fmt.Sprintf("search does not apply to a %s", route.Kind), "only tools are searched for; make it one, or add as_tool to a method")
	case decl.Search && route.unlisted():
		c.Hint(decl.KeyAt("search"), `a tool with "listed: false" can't be searched for`, "remove listed: search alone keeps it out of tools/list")
	}
}

// addSearchTools adds search_tools and the two tools that call what it finds, if a route or a rule has "search: true".
func (c *compiler) addSearchTools() {
	if !slices.ContainsFunc(c.plan.Routes, (*Route).Searchable) && !slices.ContainsFunc(c.plan.rules, func(rule *rules.Rule) bool { return rule.Decl.Search }) {
		return
	}
	c.addHelper(searchTool, "Find the tools that are not listed here. It gives the best matches first, each with its inputSchema. Call one with "+
		callReadTool+" if it is read-only, or else with "+callTool+".", searchParams, map[string]any{"readOnlyHint": true, "openWorldHint": false}, serveSearch)
	c.addHelper(callReadTool, "Call a read-only tool that "+searchTool+" found.", callParams, map[string]any{"readOnlyHint": true}, refuseCall)
	c.addHelper(callTool, "Call any tool that "+searchTool+" found. For one with readOnlyHint, prefer "+callReadTool+".", callParams, map[string]any{"readOnlyHint": false}, refuseCall)
}

// toolSearch has the searchable tools of a table.
type toolSearch struct {
	// routes are in the order of the index's tools.
	routes []*Route
	index  *toolsearch.Index
	// readOnly says of each of them, by name, whether it is read-only.
	readOnly map[string]bool
	// callReadTool and callTool are the routes of those helper tools.
	callReadTool, callTool *Route
}

// indexTools indexes the searchable tools, once they and the helper tools are all served.
func (b *binding) indexTools() {
	helper := func(usual string) *Route { return b.index.find(protocol.Tool, b.helperNames[usual]) }
	if b.helperNames[searchTool] == "" {
		return
	}
	s := &toolSearch{routes: b.index.searchable, readOnly: map[string]bool{}, callReadTool: helper(callReadTool), callTool: helper(callTool)}
	tools := make([]toolsearch.Tool, len(s.routes))
	for i, route := range s.routes {
		tools[i], s.readOnly[route.Name] = route.asSearchable()
	}
	s.index, b.search = toolsearch.New(tools, b.env.Outbound(nil).Text), s
	s.describe(helper(searchTool))
}

// describe adds what there is to find to the entry of search_tools. Each caller is told only of the tools that it may see.
func (s *toolSearch) describe(helper *Route) {
	entry, _ := protocol.ParseObject(helper.listed) // it was written from one
	listedFor := func(visible func(*Route) bool) protocol.Raw {
		summary := s.index.Summary(func(i int) bool { return visible(s.routes[i]) })
		return entry.WithText("description", entry.Text("description")+"\n\n"+summary).Raw()
	}
	helper.listed = listedFor(func(*Route) bool { return true })
	if slices.ContainsFunc(s.routes, func(route *Route) bool { return route.allow != nil }) {
		helper.listedFor = listedFor
	}
}

func (rt *Route) asSearchable() (tool toolsearch.Tool, readOnly bool) {
	subject := rt.described
	if subject == nil {
		entry, _ := protocol.ParseObject(rt.listed) // it was written from one
		subject = rt.subject(entry)
	}
	tool = toolsearch.Tool{Name: rt.Name, Entry: rt.listed, Path: rt.httpPath()}
	for _, req := range subject.Requests {
		tool.Upstream, tool.Tags = cmp.Or(tool.Upstream, req.Upstream), append(tool.Tags, req.Tags...)
	}
	tool.Tags = slices.Compact(slices.Sorted(slices.Values(tool.Tags)))
	return tool, subject.ReadOnly
}

// httpPath gives the path of the route's operation, or of its one http step as that is written, or "".
func (rt *Route) httpPath() string {
	switch {
	case rt.Operation != nil:
		return rt.Operation.Path
	case rt.Decl != nil && rt.Decl.HTTP != nil && rt.Decl.HTTP.Path != nil:
		return rt.Decl.HTTP.Path.Text
	}
	return ""
}

// tableOf gives the table that serves an invocation.
func tableOf(inv *engine.Invocation) *Table { return inv.Routes.(router).table }

// serveSearch is the body of search_tools.
func serveSearch(ctx context.Context, inv *engine.Invocation) (Result, error) {
	query, _ := inv.Input.Value["query"].(string)
	limit, _ := strconv.ParseFloat(fmt.Sprint(inv.Input.Value["limit"]), 64) // the schema takes 5.0 as an integer too
	if strings.TrimSpace(query) == "" {
		return Result{}, engine.Failf(protocol.CodeInvalidParams, "Invalid params for %s: query: say in a few words what you want to do", inv.Name)
	}
	s, visible := tableOf(inv).search, visibleTo(ctx, inv.Env, inv.Request)
	found := s.index.Search(query, int(limit), func(i int) bool { return visible(s.routes[i]) })
	return Result{Fields: result.OfText(string(found)).Fields.With("structuredContent", found), Value: found, HasValue: true}, nil
}

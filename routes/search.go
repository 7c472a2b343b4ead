package routes

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/search"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/routes/rules"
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

// maxFoundBytes bounds the entries in a result of search_tools, as text and as structured content together. It leaves
// room within 40 KiB for the names of those that are left out.
const maxFoundBytes = 32 << 10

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
	// tools are in the order of the index's documents.
	tools  []*searchableTool
	byName map[string]*searchableTool
	index  *search.Index
	// callReadTool and callTool are the routes of those helper tools.
	callReadTool, callTool *Route
}

type searchableTool struct {
	*Route
	readOnly bool
	// upstream is the first that it calls, or "", and tags are those of its OpenAPI operations.
	upstream string
	tags     []string
}

// indexTools indexes the searchable tools, once they and the helper tools are all served.
func (b *binding) indexTools() {
	helper := func(usual string) *Route { return b.index.find(protocol.Tool, b.helperNames[usual]) }
	if b.helperNames[searchTool] == "" {
		return
	}
	s := &toolSearch{byName: map[string]*searchableTool{}, callReadTool: helper(callReadTool), callTool: helper(callTool)}
	documents := make([]search.Document, len(b.index.searchable))
	// A secret in a description is masked when it is shown, and must not be found by guessing at it either.
	filter, expressions := b.env.Outbound(nil), regexp.MustCompile(`\$\{\{.*?\}\}`)
	for i, route := range b.index.searchable {
		entry, _ := protocol.ParseObject(route.listed) // it was written from one
		tool := newSearchableTool(route, entry)
		s.tools, s.byName[route.Name] = append(s.tools, tool), tool
		texts := slices.Concat([]string{entry.Text("description"), expressions.ReplaceAllString(route.httpPath(), " "), tool.upstream},
			tool.tags, entry.Object("inputSchema").Object("properties").Order().Keys)
		title := cmp.Or(entry.Text("title"), entry.Object("annotations").Text("title"))
		documents[i] = search.Document{Name: route.Name, Title: filter.Text(title), Text: filter.Text(strings.Join(texts, "\n"))}
	}
	s.index, b.search = search.New(documents), s
	s.describe(helper(searchTool))
}

func newSearchableTool(route *Route, entry protocol.Object) *searchableTool {
	subject := route.described
	if subject == nil {
		subject = route.subject(entry)
	}
	tool := &searchableTool{Route: route, readOnly: subject.ReadOnly}
	for _, req := range subject.Requests {
		tool.upstream, tool.tags = cmp.Or(tool.upstream, req.Upstream), append(tool.tags, req.Tags...)
	}
	tool.tags = slices.Compact(slices.Sorted(slices.Values(tool.tags)))
	return tool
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
	var found []*Route
	for _, i := range s.index.Search(query, int(limit), func(i int) bool { return visible(s.tools[i].Route) }) {
		found = append(found, s.tools[i].Route)
	}
	return foundResult(found), nil
}

// foundResult gives the entries of some tools, and only the names of those that there is no room for. The first always
// has its entry, so that each tool's can be had.
func foundResult(found []*Route) Result {
	var (
		entries, leftOut []protocol.Raw
		size             int
	)
	for _, route := range found {
		if more := len(route.listed) + len(protocol.AppendString(nil, route.listed)); entries == nil || size+more <= maxFoundBytes {
			entries, size = append(entries, route.listed), size+more
		} else {
			leftOut = append(leftOut, protocol.Quote(route.Name))
		}
	}
	fields := protocol.Object{{Name: "tools", Value: protocol.List(entries)}}
	switch {
	case leftOut != nil:
		fields = fields.With("left_out", protocol.List(leftOut)).
			WithText("note", "The tools in left_out match too, but there was no room for them. Search for one's name to get it.")
	case entries == nil:
		fields = fields.WithText("note", "No tool matches. Try other words for the action, or for what it acts on.")
	}
	value := fields.Raw()
	return Result{Fields: result.OfText(string(value)).Fields.With("structuredContent", value), Value: value, HasValue: true}
}

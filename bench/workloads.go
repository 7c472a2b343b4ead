package main

import (
	"fmt"

	"mcpproxy/bench/peers/work"
)

// A workload is one row of the report: a call, the answer that it must get, and the goal.
type workload struct {
	name, title string
	// goal is how many times less CPU than the fastest peer the proxy is to use.
	goal float64
	// app names a file in configs/, and the peers' equivalent. For the proxy alone, it may name layers too.
	app string
	// flags are added to the proxy's command line.
	flags []string
	// command, unless nil, is run to its end in place of a server and a call.
	command *command
	// redis gives the proxy a Redis as its store.
	redis bool
	// groups, unless zero, gives each caller an OpenID Connect token with that many groups in its claims.
	groups int
	// method is the JSON-RPC method; empty means a call of tool.
	method, tool string
	// args are the tool's arguments or the method's params.
	args map[string]any
	// progress holds the messages of the progress notifications that must precede the result.
	progress []string
	// legacy gives each connection a 2025-11-25 session; otherwise requests are 2026-07-28.
	legacy bool
	// stdio keeps all the calls in flight on one pair of pipes.
	stdio bool
	// except names a server that cannot do this.
	except string
	want   check
}

// workloads are those that the peers run too.
func workloads() []workload {
	search := map[string]any{"query": "mcp", "limit": 10}
	hits := work.Search(work.SearchArgs{Query: "mcp"})
	small, large := map[string]any{"id": "small"}, map[string]any{"id": "large"}
	many := records(100_000)
	return []workload{
		{name: "tool", title: "tool answered locally", goal: 3.3,
			app: "local", tool: "search", args: search, want: structured(hits)},
		{name: "method", title: "custom method", goal: 5.5, except: "mcp-go",
			app: "local", method: "acme/search", args: search, want: member("items", hits.Items)},
		{name: "rest", title: "REST, 1 KB", goal: 3,
			app: "rest", tool: "get_order", args: small, want: text(order("small", smallOrder))},
		{name: "forward", title: "forwarded to MCP", goal: 3,
			app: "forward", tool: "search", args: search, want: structured(hits)},
		{name: "legacy", title: "a legacy session", goal: 2.3, legacy: true,
			app: "local", tool: "search", args: search, want: structured(hits)},
		{name: "stdio", title: "over stdio", goal: 2, stdio: true,
			app: "local", tool: "search", args: search, want: structured(hits)},
		{name: "notify", title: "two notifications", goal: 2, progress: []string{"start", "done"},
			app: "local", tool: "search_with_progress", args: search, want: structured(hits)},
		{name: "params", title: "100 KB of params", goal: 2,
			app: "local", tool: "count", args: map[string]any{"records": many}, want: structured(work.Count{Count: len(many)})},
		{name: "reply", title: "REST, 1 MB", goal: 2,
			app: "rest", tool: "get_order", args: large, want: text(order("large", largeOrder))},
		{name: "reshape", title: "REST, reshaped", goal: 2,
			app: "rest", tool: "order_total", args: small, want: structured(work.Total{ID: "small", Total: 12.5})},
		{name: "list", title: "a list of 1,000 tools", goal: 2,
			app: "catalogue", method: "tools/list", want: tools(work.Catalogue())},
	}
}

// records makes a list whose JSON has about size bytes.
func records(size int) []work.Record {
	var list []work.Record
	for size > 0 {
		id := len(list)
		record := work.Record{ID: id, Name: fmt.Sprintf("Stainless steel water bottle, model %d", id), Tags: []string{"kitchen", "outdoor", "sale"}}
		list = append(list, record)
		size -= len(encode(record)) + len(",")
	}
	return list
}

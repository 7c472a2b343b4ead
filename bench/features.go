package main

import (
	"slices"

	"mcpproxy/bench/peers/work"
)

// features are the workloads that only the proxy runs. Plain, http and http-large are there to compare the others with.
func features() []workload {
	search := map[string]any{"query": "mcp", "limit": 10}
	hits := structured(work.Search(work.SearchArgs{Query: "mcp"}))
	small, large := map[string]any{"id": "small"}, map[string]any{"id": "large"}
	smallText, largeText := text(order("small", smallOrder)), text(order("large", largeOrder))
	events := func(n int) map[string]any {
		return map[string]any{"events": slices.Repeat([]map[string]any{{"id": 7, "title": "Stand-up", "at": "2026-01-05T09:30:00Z"}}, n)}
	}
	few, many := map[string]any{"records": records(100)}, map[string]any{"records": records(100_000)}
	query := map[string]any{"query": "search the catalogue 0042"}
	mock := []string{"--mock"}
	return []workload{
		{name: "plain", title: "a local tool", app: "local", tool: "search", args: search, want: hits},
		{name: "oidc", title: "with a token", app: "local oidc", groups: 1, tool: "search", args: search, want: hits},
		{name: "oidc-large", title: "a token with 200 groups", app: "local oidc", groups: 200, tool: "search", args: search, want: hits},
		{name: "formats", title: "params with a format", app: "formats", tool: "count", args: events(1), want: structured(work.Count{Count: 1})},
		{name: "formats-large", title: "100 KB of them", app: "formats", tool: "count", args: events(1800), want: structured(work.Count{Count: 1800})},
		{name: "rules", title: "under ten rules", app: "catalogue guards", tool: "search_0001", args: search, want: hits},
		{name: "rules-stdio", title: "the same over stdio", app: "catalogue guards", stdio: true, tool: "search_0001", args: search, want: hits},
		{name: "rules-list", title: "1,000 tools under them", app: "catalogue guards", method: "tools/list", want: tools(work.Catalogue())},
		{name: "search", title: "among 1,000 tools", app: "catalogue search", tool: "search_tools", args: query, want: mentions(`search_0042`)},
		{name: "search-stdio", title: "the same over stdio", app: "catalogue search", stdio: true, tool: "search_tools", args: query, want: mentions(`search_0042`)},
		{name: "search-rules", title: "under the ten rules", app: "catalogue guards search", tool: "search_tools", args: query, want: mentions(`search_0042`)},

		{name: "http", title: "REST, 1 KB", app: "rest", tool: "get_order", args: small, want: smallText},
		{name: "tls", title: "over TLS", app: "rest http1", tool: "get_order", args: small, want: smallText},
		{name: "h2", title: "over HTTP/2", app: "rest http2", tool: "get_order", args: small, want: smallText},
		{name: "xml", title: "as XML", app: "xml", tool: "order_lines", args: small, want: structured(work.Count{Count: len(records(smallOrder))})},
		{name: "http-large", title: "REST, 1 MB", app: "rest", tool: "get_order", args: large, want: largeText},
		{name: "tls-large", title: "over TLS", app: "rest http1", tool: "get_order", args: large, want: largeText},
		{name: "h2-large", title: "over HTTP/2", app: "rest http2", tool: "get_order", args: large, want: largeText},
		{name: "xml-large", title: "as XML", app: "xml", tool: "order_lines", args: large, want: structured(work.Count{Count: len(records(largeOrder))})},

		{name: "sqlite", title: "set and get 100 bytes", app: "state sqlite", tool: "keep", args: few, want: structured(few)},
		{name: "sqlite-large", title: "100 KB", app: "state sqlite", tool: "keep", args: many, want: structured(many)},
		{name: "sqlite-task", title: "a task, start to result", app: "state sqlite", tool: "echo_task", args: few, want: structured(few)},
		{name: "sqlite-task-large", title: "with 100 KB", app: "state sqlite", tool: "echo_task", args: many, want: structured(many)},
		{name: "redis", title: "set and get 100 bytes", app: "state", redis: true, tool: "keep", args: few, want: structured(few)},
		{name: "redis-large", title: "100 KB", app: "state", redis: true, tool: "keep", args: many, want: structured(many)},
		{name: "redis-task", title: "a task, start to result", app: "state", redis: true, tool: "echo_task", args: few, want: structured(few)},
		{name: "redis-session", title: "a legacy session", app: "local", redis: true, legacy: true, tool: "search", args: search, want: hits},

		{name: "mock", title: "made up from a schema", app: "mock", flags: mock, tool: "get_contact", args: small, want: mentions(`"id":"small"`)},
		{name: "mock-read", title: "an OpenAPI GET", app: "mock", flags: mock, tool: "get_search_0001", args: map[string]any{"id": 7}, want: mentions(`"id":7`)},
		{name: "mock-write", title: "an OpenAPI PUT", app: "mock", flags: mock, tool: "put_search_0001",
			args: map[string]any{"id": 7, "name": "Ada"}, want: mentions(`"name":"Ada"`)},
		{name: "mock-list", title: "an OpenAPI list", app: "mock", flags: mock, tool: "list_search_0001", args: map[string]any{}, want: mentions(`"email":`)},
	}
}

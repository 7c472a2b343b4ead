package contract_test

import (
	"strings"
	"testing"

	"mcpproxy/internal/contract"
	"mcpproxy/internal/protocol"
)

func TestDiffSeesTasks(t *testing.T) {
	tool := func(keys string) string { return "tools: {t: {respond: {n: 1}, " + keys + "}}\n" }
	const typed, exposing = "result: {n: integer}, ", "upstreams: {u: {type: mcp, command: x, expose: {tools: [get_*]}}}"
	for _, c := range []struct {
		old, now, want string
		breaks         bool
	}{
		{tool(""), tool("task: true"), `tool "get_task"`, false},
		{tool("") + exposing, tool("task: true") + exposing, "now runs as a task", false},
		{tool(""), tool("") + "rules: [{match: {name: t}, task: true}]", "now runs as a task", false},
		{tool(typed), tool(typed + "task: true"), "may now answer that it is still running", true},
		{tool(typed + "task: true"), tool(typed), "no longer runs as a task", false},
		{tool("task: true"), tool("task: {required: true}"), "now requires " + protocol.TasksExtension, true},
		{tool(typed + "task: {required: true}"), tool(typed + "task: true"), "no longer requires", false},
		{tool("task: true"), tool("task: {ttl: 90m}"), "kept for 1h30m, in place of 24h", true},
		{tool("task: {ttl: 10m}"), tool("task: true"), "kept for 24h, in place of 10m", false},
		{tool("task: true"), tool("task: {poll: 10s}"), "polled every 10s, in place of 1s", false},
		{tool("task: true"), tool("task: {wait: 20s}"), "for 20s, in place of 45s", false},
		{tool("task: true"), tool("task: true}, get_task: {respond: 1"), `tool "mcpproxy_get_task"`, true},
	} {
		changes := contract.Diff(contract.Of(loadText(t, c.old)), contract.Of(loadText(t, c.now)))
		if changes.Breaks() != c.breaks || !strings.Contains(changes.Report(), c.want) {
			t.Errorf("from %s to %s: want %q and breaks = %t; got %s", c.old, c.now, c.want, c.breaks, changes.Report())
		}
	}
}

func TestDescribeShowsTasks(t *testing.T) {
	plan := load(t, "testdata/tasks.yaml")
	c := contract.Of(plan)
	golden(t, "tasks.md", c.Markdown())
	doc, _ := protocol.ParseObject([]byte(c.OpenRPC()))
	tools := doc.List("x-mcp-tools")
	for i, want := range []string{`{"ttl":"2h","poll":"1s","wait":"45s"}`, `{"required":true,"ttl":"24h","poll":"1s"}`} {
		tool, _ := protocol.ParseObject(tools[i])
		if got := tool.Get("x-mcp-task"); !protocol.Equal(got, protocol.Raw(want)) {
			t.Errorf("got the settings %s, want %s", got, want)
		}
		if got, published := tool.Object("result").Get("schema"), plan.Routes[i].Info().Entry.Get("outputSchema"); !protocol.Equal(got, published) {
			t.Errorf("described %s\npublished %s", got, published)
		}
	}
	if helper, _ := protocol.ParseObject(tools[2]); helper.Text("name") != "get_task" || !helper.True("x-mcp-built-in") {
		t.Errorf("the third tool is %s", tools[2])
	}
}

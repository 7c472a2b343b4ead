package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// serveLists starts a modern server that gives these fields in answer to every request.
func serveLists(t *testing.T, fields string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m message
		_ = json.NewDecoder(r.Body).Decode(&m)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"prompts":{},"resources":{}},%s}}`, m.ID, fields)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestASloppyEntryCostsNoList(t *testing.T) {
	t.Parallel()
	url := serveLists(t, `"tools":[
		{"name":"a","description":null,"inputSchema":{"type":"object","required":null,"properties":[]},"annotations":{"readOnlyHint":"yes","title":"A"},"_meta":[]},
		{"name":"b","inputSchema":{"properties":{"any":true,"none":null,"n":{"type":"integer","required":true,"default":null}},"required":["n",1]},"icons":[{}]},
		{"name":"c","inputSchema":null,"outputSchema":{"type":"object","properties":{"x":{"type":"object","required":null,"enum":null}}}},
		{"name":"d","outputSchema":{"type":"object","properties":{"x":{"$ref":"#/nowhere"}}}},
		{"name":"e","outputSchema":{"type":"array"}},
		{"name":"f","inputSchema":{"type":"object","properties":{"x":{"type":"number","x-mcp-header":"a b"}}}},
		{"name":7}],
	"prompts":[{"name":"p","arguments":[{"name":"x","required":"true","description":null},{}]},{"name":"q","arguments":null}],
	"resources":[{"uri":"a://b","mimeType":null,"annotations":{"priority":5,"audience":["user","bot"],"lastModified":"2025-01-02 10:00"}}],
	"resourceTemplates":[{"uriTemplate":"a://{x}","title":null}]`)
	p := startProxy(t, setup{Config: exposingMCP("url: " + url)})
	c := p.connect(t, modern)
	c.awaitTool("a")
	for _, sdk := range []string{"v1", "v2"} {
		ops := []sdkOp{{Op: "listTools"}, {Op: "listPrompts"}, {Op: "listResources"}, {Op: "listResourceTemplates"}}
		for _, outcome := range runSDK(t, sdkSession{URL: p.URL, SDK: sdk, Ops: ops})[0].Outcomes {
			outcome.wantResult(t, `{}`)
		}
	}
	listed := func(method, field string) json.RawMessage {
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal(c.call(method, "").Result, &fields))
		return fields[field]
	}
	wantExactJSON(t, listed("tools/list", "tools"), `[
		{"name":"a","inputSchema":{"type":"object"},"annotations":{"title":"A"}},
		{"name":"b","inputSchema":{"type":"object","properties":{"any":true,"none":{},"n":{"type":"integer","default":null}},"required":["n"]},"icons":[]},
		{"name":"c","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"x":{"type":"object"}}}},
		{"name":"d","inputSchema":{"type":"object"}},
		{"name":"e","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}]`)
	wantExactJSON(t, listed("prompts/list", "prompts"), `[{"name":"p","arguments":[{"name":"x"}]},{"name":"q"}]`)
	wantExactJSON(t, listed("resources/list", "resources"), `[{"uri":"a://b","name":"a://b","annotations":{"audience":["user"]}}]`)
}

func TestAPrefixThatMakesANameTooLongGetsAWarning(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("n", 60)
	url := serveLists(t, `"tools":[{"name":"`+name+`"}]`)
	got := runCLI(t, setup{Config: fmt.Sprintf(`upstreams: {far: {type: mcp, url: %q, expose: {tools: ["*"], prefix: longer_}}}`, url)}, "list").wantExit(t, 0)
	wantText(t, got.Stderr, "longer_"+name, "64 characters")
}

func TestUpdatesBelowASubscribedResource(t *testing.T) {
	t.Parallel()
	// Whatever is subscribed to, this server tells of four files.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m message
		_ = json.NewDecoder(r.Body).Decode(&m)
		if m.Method != "subscriptions/listen" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"resources":{"subscribe":true}}}}`, m.ID)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		const event = "data: {\"jsonrpc\":\"2.0\",\"method\":%q,\"params\":{\"uri\":%q}}\n\n"
		_, _ = fmt.Fprintf(w, event, "notifications/subscriptions/acknowledged", "")
		for _, name := range []string{"dir2/a.txt", "dir/excluded", "dir/guarded", "dir/sub/a.txt"} {
			_, _ = fmt.Fprintf(w, event, "notifications/resources/updated", "file:///"+name)
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	p := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams: {far: {type: mcp, url: %q, expose: {resources: ["*"], exclude: ["*/excluded"]}}}
rules: [{match: {name: "*/guarded"}, allow: "caller.id == 'admin'"}]`, server.URL)})
	notices := p.connect(t, modern).listen(`{"resourceSubscriptions":["file:///dir"]}`)
	wantJSON(t, toJSON(notices.next(t)), `{"method":"notifications/resources/updated","params":{"uri":"file:///dir/sub/a.txt"}}`)
}

package openapi_test

import (
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers/openapi"
)

const awkward = "testdata/awkward.yaml"

func TestAwkwardDocument(t *testing.T) {
	url := echo(t)
	text := upstream(awkward, url+"/gate/v1") + "    expose: all\n"
	loaded := load(t, text)
	_, tool := tools(t, loaded)
	contains(t, loaded.Report(), `"far" has a server of its own, "https://files.example.com/v1"`)
	contains(t, string(tool["items"].Params.Published()), `"Time_lt":{"type":"integer","enum":[1,2],"description":"(sent as Time<)"}`, "(sent as größe)")
	imported, _ := openapi.Import(awkward, url+"/gate/v1", &node.Sources{})
	for _, call := range []func(string, string) string{serve(t, text), serve(t, string(imported))} {
		contains(t, call("items", `{"Time_lt":2}`), "/gate/v1/items?Time%3C=2")
		contains(t, call("other", `{}`), "<GET /gate/v2/other")
		contains(t, call("up", `{"meta":{"content":"x"}}`), "name='meta' Content-Type: application/json {'content':'x'}")
		contains(t, call("up", `{"meta":{},"tree":{"filename":"x"}}`), "application/json {}", "{'filename':'x'}")
		contains(t, call("up", `{"tree":{"a":{"b":1}}}`), "Invalid params")
	}
	contains(t, serve(t, string(imported))("items", `{"tenant":"theirs"}`), "Invalid params")
}

func TestCallersCannotSetWhatTheOperatorDoes(t *testing.T) {
	url := echo(t)
	call := serve(t, upstream(awkward, url+"?tenant=ours")+"    expose: all\n    forward_headers: [x-code]\n    headers: {Cookie: a=1; sid=ours}\n")
	for _, params := range []string{`{"tenant":"x"}`, `{"X-Code":"x"}`, `{"sid":"x"}`} {
		contains(t, call("items", params), "Invalid params")
	}
	contains(t, serve(t, upstream(awkward, url)+"    expose: all\n    forward_headers: [Cookie]\n")("items", `{"sid":"x"}`), "Invalid params")
	const all = `{"tenant":"x","X-Code":"x","sid":"x"}`
	call = serve(t, upstream(awkward, url)+"    expose: all\n    headers: {Cookie: \"${{ 'sid' + '=ours' }}\"}\n")
	contains(t, call("items", all), "?tenant=x x sid=ours>")
	call = serve(t, upstream(awkward, url)+`
tools:
  pinned:
    http:
      upstream: api
      operation: items
      query: {tenant: "${{ caller.claims?.tenant }}"}
      headers: {x-code: "${{ caller.claims?.code }}"}
      cookies: {sid: "${{ caller.claims?.sid }}"}
`)
	contains(t, call("pinned", all), "<GET /v1/items>")
}

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// questionsChild gives an upstream that runs lists.mjs, with tools that depend on the questions that its client takes.
func questionsChild(t *testing.T, settings string) string {
	return fmt.Sprintf(`upstreams: {up: {type: mcp, protocol: legacy, %s, expose: {tools: ["uses_*", "without_*", login, account]}%s}}`,
		child(nodeCommand(t.Context(), t, "lists.mjs", "--questions").Args...), settings)
}

func TestListsFollowTheQuestionsThatAClientTakes(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: questionsChild(t, "")})
	p.declaring(t, modern, `{"elicitation":{"form":{},"url":{}},"sampling":{}}`).awaitTool("uses_sampling")
	p.connect(t, modern).awaitTool("without_forms")
	p.declaring(t, modern, `{"sampling":{}}`).awaitTool("without_forms")
	for _, e := range []era{legacy, modern, legacy} {
		p.connect(t, e).wantTools("login without_forms")
		p.declaring(t, e, `{"roots":{},"sampling":{"acme":1}}`).wantTools("login uses_sampling without_forms")
	}
	wantEqual(t, "the processes for all those lists", len(p.pids(t, "up")), 3)

	plain := p.connect(t, modern)
	plain.tool("without_forms", "{}").wantResult(t, saying("no forms"))
	plain.tool("uses_sampling", "{}").wantError(t, -32602, "Unknown tool")
	plain.tool("login", "{}").wantResult(t, saying("logged in"))
	plain.awaitTool("account")
	p.connect(t, legacy).wantTools("login without_forms")
}

func TestServerThatIgnoresQuestionsKeepsOneProcessForLists(t *testing.T) {
	t.Parallel()
	needUnix(t)
	p := startProxy(t, setup{Config: exposingMCP(statefulChild(t, legacy))})
	p.connect(t, modern).awaitTool("login")
	for range 3 {
		p.connect(t, legacy).awaitTool("login")
	}
	p.waitLog(t, "started the upstream's process", 2)
	pids := p.pids(t, "up")
	wantEqual(t, "the processes that were started", len(pids), 2)
	waitUntil(t, "the second to end", func() bool { return signalProcess(pids[1], 0) != nil })
}

func TestModernServersListsFollowQuestions(t *testing.T) {
	t.Parallel()
	var lists atomic.Int64
	p := startProxy(t, setup{Config: exposingMCP(modernStub(t, func(r *http.Request, _ string) string {
		lists.Add(1)
		body, _ := io.ReadAll(r.Body)
		return fmt.Sprintf(`{"tools":[{"name":"samples_%t"}]}`, bytes.Contains(body, []byte(`"sampling"`)))
	}))})
	p.connect(t, modern).awaitTool("samples_false")
	for _, e := range []era{modern, legacy} {
		p.declaring(t, e, `{"sampling":{}}`).wantTools("samples_true")
		p.connect(t, e).wantTools("samples_false")
	}
	wantEqual(t, "the lists read", lists.Load(), 2)
}

func TestStdioClientThatDeclaresMoreLaterGetsItsLists(t *testing.T) {
	t.Parallel()
	_, c := dialStdio(t, setup{Config: questionsChild(t, "")}, modern)
	c.Capabilities = `{}`
	c.awaitTool("without_forms")
	c.Capabilities = `{"elicitation":{"form":{},"url":{}},"roots":{},"sampling":{}}`
	c.awaitTool("uses_sampling")
	wantEqual(t, "the error of a tool that needs sampling", c.tool("uses_sampling", "{}").Error == nil, true)
}

// modernStub starts a modern server that has only tools and tasks, and gives the settings of an upstream that calls it.
// Answer gives the result of each request other than server/discover.
func modernStub(t *testing.T, answer func(r *http.Request, method string) string) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.Unmarshal(body, &request) // the proxy wrote it
		result := `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}}`
		if request.Method != "server/discover" {
			result = answer(r, request.Method)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
	}))
	t.Cleanup(web.Close)
	return at(web.URL, modern)
}

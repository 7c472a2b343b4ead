package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	featureFlags = `{"extensions":{"com.example/feature-flags":{"flags":["dark-mode","beta-search"]}}}`
	searchStart  = `{"method":"acme/searchProgress","params":{"stage":"start","pct":0}}`
	searchDone   = `{"method":"acme/searchProgress","params":{"stage":"done","pct":1}}`
	searchThree  = `{"query":"mcp","limit":3}`
	threeItems   = `{"items":["mcp-0","mcp-1","mcp-2"]}`
)

// items is the result of a search with n hits.
func items(query string, n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf("%s-%d", query, i)
	}
	return string(toJSON(map[string]any{"items": list}))
}

func TestSearchWithTypeScriptClient(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		session, _ := w.session(t, setup{Config: example(t, "search.yaml")})
		wantEqual(t, "the protocol version", checkSearch(t, session).ProtocolVersion, w.era)
	})
}

func TestSearchWithFirstTypeScriptSDK(t *testing.T) {
	t.Parallel()
	for name, stdio := range map[string]bool{"http": false, "stdio": true} {
		t.Run(name, func(t *testing.T) {
			session, _ := wire{legacy, stdio}.session(t, setup{Config: example(t, "search.yaml")})
			session.SDK = "v1"
			checkSearch(t, session)
		})
	}
}

func TestNegotiationPicksTheModernEra(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: example(t, "search.yaml")})
	wantEqual(t, "the protocol version", runSDK(t, sdkSession{URL: p.URL})[0].ProtocolVersion, modern)
}

func checkSearch(t *testing.T, session sdkSession) sdkReport {
	session.Ops = []sdkOp{
		sdkRequest("acme/search", searchThree),
		sdkRequest("acme/search", `{"query":"mcp"}`),
		sdkRequest("acme/search", `{"query":42}`),
		{Op: "listTools"},
		sdkTool("search", searchThree),
		sdkTool("search", `{"query":42}`),
	}
	report := runSDK(t, session)[0]
	wantJSON(t, report.Server, `{"name":"acme-search","version":"1.0.0"}`)
	wantJSON(t, report.Capabilities, featureFlags)

	got := report.Outcomes
	got[0].wantResult(t, threeItems).wantNotifications(t, searchStart, searchDone)
	got[1].wantResult(t, items("mcp", 10))
	got[2].wantError(t, -32602, "Invalid params for acme/search: query: ").wantNotifications(t)
	got[3].wantResult(t, `{"tools":[{"name":"search","description":"Search the catalogue",
		"inputSchema":{"type":"object","required":["query"]},"outputSchema":{"type":"object","required":["items"]}}]}`)
	got[4].wantResult(t, `{"structuredContent":`+threeItems+`}`).wantNotifications(t, searchStart, searchDone)
	got[5].wantToolError(t, "Invalid params for ", "query: ")
	return report
}

type searchParams struct {
	mcp.ParamsBase
	Query any `json:"query"`
	Limit int `json:"limit,omitempty"`
}

type searchResult struct {
	mcp.ResultBase
	Items []string `json:"items"`
}

// goSession connects the Go SDK's client to a new proxy.
func (w wire) goSession(t *testing.T, s setup) *mcp.ClientSession {
	t.Helper()
	var transport mcp.Transport
	if w.stdio {
		transport = &mcp.CommandTransport{Command: s.command(context.Background(), t, "serve", "--stdio"), TerminateDuration: hangTimeout}
	} else {
		transport = &mcp.StreamableClientTransport{Endpoint: startProxy(t, s).URL}
	}
	sdk := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1.0.0"}, nil)
	must(t, mcp.AddSendingCustomMethod[*searchParams, *searchResult](sdk, "acme/search"))
	session, err := sdk.Connect(testContext(t), transport, &mcp.ClientSessionOptions{ProtocolVersion: string(w.era)})
	must(t, err)
	t.Cleanup(func() { must(t, session.Close()) })
	return session
}

func goSearch(t *testing.T, session *mcp.ClientSession, query any) (*searchResult, error) {
	return mcp.CallCustomMethod[*searchParams, *searchResult](testContext(t), session, "acme/search", &searchParams{Query: query, Limit: 3})
}

func TestSearchWithGoClient(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		ctx, session := testContext(t), w.goSession(t, setup{Config: example(t, "search.yaml")})
		wantEqual(t, "the protocol version", era(session.InitializeResult().ProtocolVersion), w.era)
		wantJSON(t, toJSON(session.InitializeResult().Capabilities), featureFlags)

		_, err := goSearch(t, session, 42)
		refusal, ok := errors.AsType[*jsonrpc.Error](err)
		if !ok || refusal.Code != -32602 || !strings.HasPrefix(refusal.Message, "Invalid params for acme/search: query: ") {
			t.Errorf("a number as the query gave %v", err)
		}

		found, err := goSearch(t, session, "mcp")
		must(t, err)
		wantJSON(t, toJSON(found), threeItems)

		tools, err := session.ListTools(ctx, nil)
		must(t, err)
		wantJSON(t, toJSON(tools), `{"tools":[{"name":"search"}]}`)

		called, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "search", Arguments: json.RawMessage(`{"query":"mcp"}`)})
		must(t, err)
		wantJSON(t, toJSON(called.StructuredContent), items("mcp", 10))
	})
}

// The driver's answers are checked straight against the SDK's server, so that a failure elsewhere is the proxy's.
func TestDriverAnswersElicitation(t *testing.T) {
	t.Parallel()
	session := sdkSession{
		Command:      nodeCommand(t.Context(), t, "server.mjs", "stdio").Args,
		Capabilities: []byte(`{"elicitation":{}}`),
		Answers:      map[string][]json.RawMessage{"elicitation/create": {[]byte(`{"action":"accept","content":{"name":"world"}}`)}},
		Ops:          []sdkOp{sdkTool("greet", `{}`)},
	}
	got := runSDK(t, session)[0].Outcomes[0]
	got.wantResult(t, `{"content":[{"text":"Hello, world"}]}`)
	wantJSON(t, toJSON(got.Questions), `[{"params":{"message":"Who is there?"}}]`)
}

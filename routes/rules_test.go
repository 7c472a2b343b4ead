package routes_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

func TestARulesRateLimitCountsEachRoute(t *testing.T) {
	p := proxyFor(t, `
rules: [{rate_limit: {requests: 2, per: 1h}}]
methods:
  t/a: {as_tool: a, respond: passed}
  t/own: {rate_limit: {requests: 1, per: 1h}, respond: passed}
  t/loose: {rate_limit: {requests: 5, per: 1h}, respond: passed}
  t/calls: {call: {tool: a}}`, http.NotFound)
	wantAnswers(t, newClient(t, p.url),
		"t/a", "passed", "t/calls", "passed", "a", "a allows 2 calls", "t/calls", "a allows 2 calls",
		"t/own", "passed", "t/own", "allows 1 calls",
		"t/loose", "passed", "t/loose", "passed", "t/loose", "allows 2 calls")
}

// hangingUp is a client that leaves at the first notification.
type hangingUp context.CancelFunc

func (leave hangingUp) Send(*protocol.Message) error {
	leave()
	return nil
}

func TestAfterGoesOnWhenTheClientLeaves(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	must(t, os.WriteFile(path, []byte(`
notifications: {t/note: {}}
rules: [{match: {name: t/write}, after: [{notify: {method: t/note}}, {sleep: 10ms}, {state: {incr: audited}}]}]
methods:
  t/write: {respond: written}
  t/audited: {steps: [{state: {get: audited}, as: n}], respond: {n: "${{ n }}"}}
`), 0o600))
	running, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{path}}, Local: true, Log: io.Discard})
	must(t, err)
	defer running.Close()
	table := running.Table()
	defer table.Release()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _ = table.Serve(ctx, &routes.Request{Method: "t/write", Peer: hangingUp(cancel)})
	result, problem := table.Serve(t.Context(), &routes.Request{Method: "t/audited"})
	if got := string(result.Fields.Raw()); ctx.Err() == nil || got != `{"n":1}` {
		t.Errorf("got %s and %v, after the client's context ended with %v", got, problem, ctx.Err())
	}
}

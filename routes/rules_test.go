package routes_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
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
	running, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{path}}, Local: true, MemoryStore: true, Log: io.Discard})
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

func TestSleepsOfFlowsThatDoubleDoNotOverflow(t *testing.T) {
	text := "-- mcpproxy.yaml --\ntools: {a: {call: f0}}\nflows:\n  f80: {steps: [{sleep: 1s}], respond: 1}\n"
	for i := range 80 {
		text += fmt.Sprintf("  f%d: {steps: [{call: f%d}], call: f%[2]d}\n", i, i+1)
	}
	if got := fmt.Sprint(loadArchive(t, text).Problems); !strings.Contains(got, "but its timeout is 30s") {
		t.Errorf("got problems %s", got)
	}
}

func TestAChangedAfterUpdatesATemplatesEntries(t *testing.T) {
	bind := func(word string) *routes.Table {
		return bindLoaded(t, loadArchive(t, `-- mcpproxy.yaml --
resources:
  doc://{name}: {list: ["doc://a"], respond: same, after: [{respond: `+word+`}]}
`), store.NewMemory(time.Now))
	}
	change := routes.Change{Method: protocol.NoteResourceUpdated, URI: "doc://a"}
	if old := bind("old"); !bind("new").Differs(old, change) || bind("old").Differs(old, change) {
		t.Error("want a notice when after changes, and only then")
	}
}

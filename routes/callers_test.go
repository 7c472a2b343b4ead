package routes_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
)

func TestCallersAreKeptApart(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	must(t, os.WriteFile(path, []byte(`
tools:
  count:
    steps:
      - ask: {where: {method: roots/list}}
      - {state: {incr: n}, as: own}
      - {state: {incr: n, shared: true}, as: total}
    respond: ${{ own }} of ${{ total }}
`), 0o600))
	running, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{path}}, Local: true, MemoryStore: true, Log: io.Discard})
	must(t, err)
	defer running.Close()
	table := running.Table()
	defer table.Release()

	count := func(asked, answering, want string) {
		t.Helper()
		req := table.Request(protocol.Tool, "count", nil)
		req.Caller.ID = asked
		result, problem := table.Serve(t.Context(), req)
		if problem != nil || result.Pending == nil {
			t.Fatalf("got %s and %v, want a question", result.Fields.Raw(), problem)
		}
		req.Caller.ID = answering
		req.Params = req.Params.WithText(protocol.ParamState, result.Pending.State).With(protocol.ParamAnswers, protocol.Raw(`{"where":{"roots":[]}}`))
		result, problem = table.Serve(t.Context(), req)
		got := string(result.Fields.Raw())
		if problem != nil {
			got = problem.Message
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s answering for %s got %s, want %q", answering, asked, got, want)
		}
	}
	count("a", "a", "1 of 1")
	count("a", "b", "another caller")
	count("b", "b", "1 of 2")
	count("a", "a", "2 of 3")
}

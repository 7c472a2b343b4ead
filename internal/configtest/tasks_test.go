package configtest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/app"
	"mcpproxy/internal/configtest"
)

// loadOver gives a file in testdata with one more layer.
func loadOver(t *testing.T, base, layer string) *app.Loaded {
	path := filepath.Join(t.TempDir(), "layer.yaml")
	if err := os.WriteFile(path, []byte(layer), 0o600); err != nil {
		t.Fatal(err)
	}
	return app.Load(app.Source{Files: []string{"testdata/" + base, path}, Environ: []string{"KEY=" + secret}})
}

func TestATaskBreaksNoTest(t *testing.T) {
	for _, task := range []string{"false", "true", "{required: true}"} {
		t.Run(task, func(t *testing.T) { wantPass(t, loadOver(t, "maybe_tasks.yaml", "rules: [{task: "+task+"}]")) })
	}
}

// Each test but the first ends while its task runs, which must leave no goroutine.
func TestAClientWithoutTheTasksExtension(t *testing.T) {
	wantPass(t, loadOver(t, "maybe_tasks.yaml", `
rules: [{task: true}]
tests:
  - {name: quick, call: constant, client: &plain {capabilities: {}}, expect: {result: hello}}
  - name: waiting
    call: job
    client: *plain
    upstreams: {api: [{json: {id: 7}}]}
    expect: {result: {status: working, message: 1 of 2}, that: elapsed_ms == 45000 && result.task_id != ""}
  - {name: reading, call: fetch, client: *plain, upstreams: {api: [{delay: 4m}]}, expect: {result: {status: working}}}
  - {name: posting, call: job, client: *plain, upstreams: {api: [{delay: 4m}]}, expect: {result: {status: working}}}
  - {name: posted, call: job, client: *plain, upstreams: {api: [{delay: 50s, json: {id: 7}}]}, expect: {result: {status: working}}}
`))
}

func TestARunawayTaskEndsTheRun(t *testing.T) {
	loaded := loadOver(t, "routes.yaml", `
tools: {spin: {task: true, params: {n: integer}, respond: "${{ count(1..params.n, count(1..params.n, # > 0) > 0) }}"}}
tests: [{name: x, call: spin, params: {n: 1000000}, expect: {error: {}}}]
`)
	outcomes := loaded.Tests.Run(t.Context(), configtest.Options{Timeout: 20 * time.Millisecond})
	if len(outcomes) != 1 || !strings.Contains(outcomes[0].Failures.Render(nil), "of real time") {
		t.Errorf("got %+v", outcomes)
	}
}

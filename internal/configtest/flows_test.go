package configtest_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/configtest"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

func TestFlowsRulesAndPacks(t *testing.T) {
	loaded := app.Load(app.Source{Files: []string{"testdata/flows.yaml"}})
	wantPass(t, loaded)
	if ran := len(loaded.Tests.Run(t.Context(), configtest.Options{})); ran != 12 {
		t.Errorf("%d tests ran, want the config's 9 and the pack's 3", ran)
	}
}

func TestAnUnknownFlow(t *testing.T) {
	wantRefusal(t, load(t, `flow: nothing, expect: {result: 1}`), `unknown flow "nothing"`)
}

func TestAPacksFailingTestNamesItsUse(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"main.yaml":  "use: [./tests.yaml]",
		"tests.yaml": "pack: {}\ntests: [{name: x, call: t, expect: {result: 2}}]\ntools: {t: {respond: 1}}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	loaded := app.Load(app.Source{Files: []string{filepath.Join(dir, "main.yaml")}})
	loaded.Test(t.Context())
	wantRefusal(t, loaded, "main.yaml:1:7")
}

func TestAMockedRouteCannotCallALiveOne(t *testing.T) {
	source := app.Source{Files: []string{"testdata/flows.yaml"}, Mocks: routes.Mocks{"by_tool"}}
	running, err := app.Start(t.Context(), app.Options{Source: source, Local: true, MemoryStore: true, Log: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	defer running.Close()
	table := running.Table()
	defer table.Release()
	result, problem := table.Serve(t.Context(), table.Request(protocol.Tool, "by_tool", nil))
	if got := string(result.Fields.Raw()); !strings.Contains(got, "can't call lookup, which is live") {
		t.Errorf("got %s and %v", got, problem)
	}
}

func TestEqualCachedCallsOverlapInVirtualTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	if err := os.WriteFile(path, []byte(`
tools:
  slow: {cache: 1m, steps: [{sleep: 1s}], respond: x}
  two: {steps: [{parallel: [{call: {tool: slow}}, {call: {tool: slow}}], as: both}], respond: "${{ both }}"}
tests: [{name: both end, call: two, expect: {result: [x, x], that: elapsed_ms == 1000}}]
`), 0o600); err != nil {
		t.Fatal(err)
	}
	wantPass(t, app.Load(app.Source{Files: []string{path}}))
}

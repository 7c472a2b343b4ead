package routes_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

func TestARouteChangesWithWhatItUses(t *testing.T) {
	dir := t.TempDir()
	table := func(parameter string, environ ...string) *routes.Table {
		for name, text := range map[string]string{
			"part.yaml": "{name: " + parameter + ", in: query}",
			"api.yaml":  "openapi: 3.1.0\npaths: {/a: {get: {operationId: a, parameters: [{$ref: part.yaml}]}}}",
			"mcpproxy.yaml": `
upstreams: {b: {type: http, url: "http://127.0.0.1", openapi: api.yaml, headers: {X-Team: "${{ env.TEAM }}"}}}
resources: {"t://a": {http: {upstream: b, operation: a, query: {v: '${{ env["V"] }}'}}}}`,
		} {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		source := app.Source{Files: []string{filepath.Join(dir, "mcpproxy.yaml")}, Environ: environ}
		running, err := app.Start(t.Context(), app.Options{Source: source, Local: true, Quiet: true, Log: io.Discard})
		must(t, err)
		t.Cleanup(running.Close)
		current := running.Table()
		t.Cleanup(current.Release)
		return current.Table
	}
	old, change := table("q", "TEAM=a", "V=1"), routes.Change{Method: protocol.NoteResourceUpdated, URI: "t://a"}
	got := []bool{
		table("q", "TEAM=a", "V=1", "OTHER=1").Differs(old, change), table("q", "TEAM=b", "V=1").Differs(old, change),
		table("q", "TEAM=a", "V=2").Differs(old, change), table("r", "TEAM=a", "V=1").Differs(old, change),
	}
	if want := []bool{false, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

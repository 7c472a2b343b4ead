package example_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/publicdata"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
)

func TestOpenAPIResponsesHaveExamples(t *testing.T) {
	tried := 0
	for _, document := range publicdata.Glob(t, "openapi/*.*.*") {
		path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
		text := fmt.Sprintf("upstreams:\n  api: {type: http, url: 'http://127.0.0.1', openapi: %q, expose: all}\n", document)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded := app.Load(app.Source{Files: []string{path}})
		if err := loaded.Err(); err != nil {
			t.Fatal(err)
		}
		for _, route := range loaded.Plan.Routes {
			response := route.Operation.Response()
			if response == nil || response.Schema == nil {
				continue
			}
			s, err := schema.CompileForeign(response.Schema.JSON())
			if err != nil {
				t.Fatalf("%s: %v", route.Name, err)
			}
			tried++
			for seed := range 20 {
				if err := example.CheckExample(s, seed); err != nil {
					t.Errorf("%s in %s, seed %d: %v", route.Name, document, seed, err)
				}
			}
		}
	}
	t.Logf("%d response schemas", tried)
	if tried == 0 {
		t.Error("no operation has a response schema")
	}
}

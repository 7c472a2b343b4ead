package app

import (
	"flag"
	"os"
	"testing"

	"mcpproxy/config"
	"mcpproxy/routes"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	want := "# Reference\n\nEvery key of a config. `go test ./internal/app -run Reference -update` writes this page from the loader's types.\n\n" + config.Reference(routes.Language().Steps)
	if *update {
		must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	page, err := os.ReadFile(path)
	must(t, err)
	if string(page) != want {
		t.Error("docs/reference.md is stale; run: go test ./internal/app -run Reference -update")
	}
}

package contract_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/contract"
	"mcpproxy/routes"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func load(t testing.TB, path string) *routes.Plan {
	t.Helper()
	loaded := app.Load(app.Source{Files: []string{path}, StandIns: true})
	if err := loaded.Err(); err != nil {
		t.Fatal(err)
	}
	return loaded.Plan
}

func loadText(t testing.TB, text string) *routes.Plan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return load(t, path)
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(want), "\r\n", "\n") != got {
		t.Errorf("%s is stale (%v); run go test ./internal/contract -update and read the diff. Got:\n%s", path, err, got)
	}
}

func TestDescribe(t *testing.T) {
	c := contract.Of(load(t, "testdata/shop.yaml"))
	golden(t, "shop.md", c.Markdown())
	golden(t, "shop.json", c.OpenRPC())
}

func TestDiff(t *testing.T) {
	old, now := contract.Of(load(t, "testdata/old.yaml")), contract.Of(load(t, "testdata/new.yaml"))
	golden(t, "forward.txt", contract.Diff(old, now).Report()+"\n")
	golden(t, "back.txt", contract.Diff(now, old).Report()+"\n")
}

func TestAConfigDoesNotDifferFromItself(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/configs/*.yaml")
	for _, path := range append(paths, "testdata/shop.yaml", "testdata/old.yaml", "testdata/new.yaml") {
		a, b := contract.Of(load(t, path)), contract.Of(load(t, path))
		if changes := contract.Diff(a, b); len(changes) > 0 {
			t.Errorf("%s:\n%s", path, changes.Report())
		}
		if a.Markdown() != b.Markdown() || a.OpenRPC() != b.OpenRPC() {
			t.Errorf("%s is not described the same way twice", path)
		}
	}
}

func manyTools(n int, name string) string {
	var b strings.Builder
	b.WriteString("tools:\n")
	for i := range n {
		fmt.Fprintf(&b, "  %s%d: {params: {id: string}, respond: ok}\n", name, i)
	}
	return b.String()
}

func TestBriefIsBounded(t *testing.T) {
	changes := contract.Diff(contract.Of(loadText(t, manyTools(100, "a"))), contract.Of(loadText(t, manyTools(100, "b"))))
	if brief := changes.Brief(); len(brief) != 21 || brief[0] != `breaking: tool "a0": removed` || brief[20] != "and 180 more" {
		t.Errorf("got %q", brief)
	}
}

func BenchmarkDiffOfUnchangedRoutes(b *testing.B) {
	text := manyTools(10_000, "t")
	before, after := loadText(b, text), loadText(b, text)
	for b.Loop() {
		if len(contract.Diff(contract.Of(before), contract.Of(after))) > 0 {
			b.Fatal("they differ")
		}
	}
}

package mcpservers_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/app"
	"mcpproxy/internal/importers/mcpservers"
)

var update = flag.Bool("update", false, "rewrite what the files under testdata expect")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// convert gives all that an import prints, and its config once loaded, which is nil if the import failed.
func convert(t *testing.T, input []byte) (printed string, loaded *config.Config) {
	t.Helper()
	dir := t.TempDir()
	in, out := filepath.Join(dir, "mcp.json"), filepath.Join(dir, "mcpproxy.yaml")
	must(t, os.WriteFile(in, input, 0o600))
	text, problems := mcpservers.Import(in)
	printed = string(text) + strings.ReplaceAll(problems.Render(&node.Sources{}), in, "mcp.json")
	if problems.HasErrors() {
		return printed, nil
	}
	must(t, os.WriteFile(out, text, 0o600))
	result := app.Load(app.Source{Files: []string{out}})
	if err := result.Err(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return printed, result.Plan.Config
}

// A fixture has pairs of an input and what is printed for it. Every credential in them holds "hunter".
func TestImport(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no fixtures", err)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		must(t, err)
		for pair := range slices.Chunk(archive.Files, 2) {
			got, _ := convert(t, pair[0].Data)
			if strings.Contains(got, "hunter") {
				t.Errorf("%s: a credential is printed:\n%s", pair[0].Name, got)
			}
			if *update {
				pair[1].Data = []byte(got)
			} else if got != string(pair[1].Data) {
				t.Errorf("%s gave:\n%s\nwant:\n%s", pair[0].Name, got, pair[1].Data)
			}
		}
		if *update {
			must(t, os.WriteFile(path, txtar.Format(archive), 0o644))
		}
	}
}

// An argument comes out of the loaded config as it went in, unless it became a secret or names a variable.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "${{ 1 + 1 }}", "$${{", "${", "${ x }", "}}", "no", "1.10", "007", "~", "null", " a\n b ", "# c", "! x", "a=b", "a: b", "*x", `C:\x`, "${{{", "\t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text = strings.ToValidUTF8(text, ""); strings.Contains(text, "\x00") {
			t.Skip("no program can be given this")
		}
		input, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"s": map[string]any{"command": "x", "args": []string{text}}}})
		must(t, err)
		printed, cfg := convert(t, input)
		if cfg == nil {
			t.Fatal(printed)
		}
		replaced := strings.Contains(printed, "warning") || strings.Contains(printed, "${{ env.") || strings.Contains(text, "${pathSeparator}")
		if got := cfg.Upstreams[0].Value.Args; !replaced && !slices.Equal(got, []string{text}) {
			t.Errorf("%q became %q:\n%s", text, got, printed)
		}
	})
}

func TestPasswordWithASlashIsHiddenWhole(t *testing.T) {
	got, _ := convert(t, []byte(`{"mcpServers": {"web": {"url": "https://ann:a/hunter@a.example.com/mcp"},
		"db": {"command": "db", "args": ["postgres://ann:a/hunter@localhost/shop"]}}}`))
	if strings.Contains(got, "hunter") || !strings.Contains(got, "url: https://a.example.com/mcp") {
		t.Errorf("got:\n%s", got)
	}
}

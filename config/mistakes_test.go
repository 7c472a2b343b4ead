package config

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"go.uber.org/goleak"

	"mcpproxy/config/node"
)

var update = flag.Bool("update", false, "rewrite the expected messages in testdata, and docs/reference.md")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type offsetError struct {
	error
	offset int
}

func (e offsetError) Offset() int { return e.offset }

var lookup = regexp.MustCompile(`\$\{\{ (env|data|secrets|file)\.(\S+) \}\}`)

// evalLookup stands in for package expr: a string's value is that of the one name in it.
func evalLookup(source string, at node.Pos, c *Constants, secrets bool) (any, error) {
	m := lookup.FindStringSubmatch(source)
	if m == nil {
		return nil, fmt.Errorf("cannot evaluate %q", source)
	}
	var value any
	var ok bool
	switch m[1] {
	case "file":
		return c.File(at, m[2])
	case "env":
		value, ok = c.Getenv(m[2])
	case "data":
		value, ok = c.Data[m[2]]
	case "secrets":
		value, ok = c.Secrets[m[2]]
		ok = ok && secrets
	}
	if !ok {
		return nil, offsetError{fmt.Errorf("no %s.%s here", m[1], m[2]), strings.Index(source, m[1])}
	}
	return value, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// unpack enters a directory that holds the archive. It returns options that load main.yaml, then layer.yaml if
// there is one, with the lines of env as the environment.
func unpack(t *testing.T, archive string) Options {
	t.Chdir(t.TempDir())
	opts := Options{Eval: evalLookup, Steps: StepKinds}
	for _, f := range txtar.Parse([]byte(archive)).Files {
		write(t, f.Name, string(f.Data))
		switch f.Name {
		case "main.yaml", "layer.yaml":
			opts.Files = append(opts.Files, f.Name)
		case "env":
			opts.Environ = strings.Fields(string(f.Data))
		}
	}
	return opts
}

func TestMistakes(t *testing.T) {
	paths, err := filepath.Glob("testdata/mistakes/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no fixtures", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			path, err := filepath.Abs(path)
			must(t, err)
			archive, err := txtar.ParseFile(path)
			must(t, err)
			_, sources, problems := Load(unpack(t, string(txtar.Format(archive))))
			got := strings.ReplaceAll(problems.Render(sources), "The system cannot find the file specified.", "no such file or directory")
			want := &archive.Files[len(archive.Files)-1]
			if *update {
				want.Data = []byte(got)
				write(t, path, string(txtar.Format(archive)))
			}
			if !problems.HasErrors() || got != string(want.Data) {
				t.Errorf("got:\n%s\nwant:\n%s", got, want.Data)
			}
		})
	}
}

package routes_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"go.uber.org/goleak"

	"mcpproxy/internal/app"
)

var update = flag.Bool("update", false, "rewrite what the files under testdata expect")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// secret is the value of $SECRET in every fixture. No log may hold it.
const secret = "hunter2-s3cret"

// fixture is a txtar archive, unpacked. testdata/README.md describes its parts.
type fixture struct {
	*txtar.Archive
	t         *testing.T
	path, dir string
}

func eachFixture(t *testing.T, pattern string, run func(*fixture)) {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixture matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			must(t, err)
			f := &fixture{Archive: archive, t: t, path: path, dir: t.TempDir()}
			must(t, txtar.Write(archive, f.dir))
			run(f)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) part(name string) *txtar.File {
	if i := slices.IndexFunc(f.Files, func(file txtar.File) bool { return file.Name == name }); i >= 0 {
		return &f.Files[i]
	}
	return nil
}

func (f *fixture) source(name string, environ ...string) app.Source {
	return app.Source{Files: []string{filepath.Join(f.dir, name)}, Environ: append(environ, "SECRET="+secret, "XDG_STATE_HOME="+f.dir)}
}

func (f *fixture) relative(text string) string {
	return strings.ReplaceAll(text, f.dir+string(filepath.Separator), "")
}

// expect compares a part with what happened, or rewrites it under -update.
func (f *fixture) expect(name, got string) {
	part := f.part(name)
	switch {
	case part == nil:
		f.t.Fatalf("%s has no part %q", f.path, name)
	case string(part.Data) == got:
	case *update:
		part.Data = []byte(got)
		must(f.t, os.WriteFile(f.path, txtar.Format(f.Archive), 0o644))
	default:
		have, want := strings.Split(got+"(end)", "\n"), strings.Split(string(part.Data)+"(end)", "\n")
		i := 0
		for i < min(len(have), len(want))-1 && have[i] == want[i] {
			i++
		}
		f.t.Errorf("%s, line %d of %s, after\n      %s\ngot:  %s\nwant: %s\nIf that is meant: go test ./routes -update",
			f.path, i+1, name, strings.Join(want[max(i-2, 0):i], "\n      "), have[i], want[i])
	}
}

func TestLoadProblems(t *testing.T) {
	eachFixture(t, "testdata/load/*.txtar", func(f *fixture) {
		loaded := app.Load(f.source("mcpproxy.yaml"))
		if len(loaded.Problems) == 0 {
			f.t.Fatal("the config has no problems")
		}
		report := f.relative(loaded.Report()) + "\n"
		if loaded.Err() == nil {
			report += "(loads)\n"
		}
		f.expect("problems", report)
	})
}

func TestCalls(t *testing.T) {
	eachFixture(t, "testdata/calls/*.txtar", func(f *fixture) {
		environ := startBackend(f)
		if f.part("upstream.yaml") != nil {
			environ = append(environ, "UPSTREAM="+startProxy(f.t, f.source("upstream.yaml", environ...)).url)
		}
		p := startProxy(f.t, f.source("mcpproxy.yaml", environ...))
		c := newClient(f.t, p.url)
		var transcript strings.Builder
		for line := range strings.Lines(string(f.part("calls").Data)) {
			if strings.HasPrefix(line, "< ") {
				continue
			}
			transcript.WriteString(line)
			for _, heard := range c.obey(strings.TrimSpace(line)) {
				transcript.WriteString("< " + heard + "\n")
			}
		}
		c.http.CloseIdleConnections()
		p.stop()
		log := p.log.String()
		if strings.Contains(log, secret) {
			f.t.Errorf("the log holds the secret:\n%s", log)
		}
		for _, id := range errorID.FindAllStringSubmatch(transcript.String(), -1) {
			if !strings.Contains(log, id[2]) {
				f.t.Errorf("the error id %s finds nothing in the log", id[2])
			}
		}
		f.expect("calls", steady(transcript.String()))
		if f.part("log") != nil {
			f.expect("log", steady(f.relative(logLines(f.t, log))))
		}
	})
}

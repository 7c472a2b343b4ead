package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// watched is a config that is reloaded as the product would.
type watched struct {
	*Watcher
	t    *testing.T
	path string
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// readFile stands in for package expr: any expression is ${{ file.NAME }}.
func readFile(source string, at node.Pos, c *config.Constants, _ bool) (any, error) {
	return c.File(at, strings.TrimSuffix(strings.TrimPrefix(source, "${{ file."), " }}"))
}

func named(name string) string { return "server: {name: " + name + "}\n" }

func startWatching(t *testing.T, path string) watched {
	watcher, err := New()
	must(t, err)
	t.Cleanup(watcher.Close)
	w := watched{watcher, t, path}
	w.load()
	return w
}

func (w watched) load() string {
	cfg, sources, problems := config.Load(config.Options{Files: []string{w.path}, Eval: readFile})
	w.Watch(sources)
	if problems.HasErrors() {
		return "broken"
	}
	return cfg.Server.Name
}

// await reloads on each signal until the server has the name.
func (w watched) await(name string) {
	w.t.Helper()
	for {
		select {
		case <-w.Changes():
			if w.load() == name {
				return
			}
		case <-time.After(20 * time.Second):
			w.t.Fatalf("%s was never loaded", name)
		}
	}
}

func (w watched) staysQuiet() {
	w.t.Helper()
	select {
	case <-w.Changes():
		w.t.Fatal("a change was signalled")
	case <-time.After(4 * settleTime):
	}
}

func TestWatchSaves(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "conf")
	path := filepath.Join(dir, "main.yaml")
	save(t, path, named("a"))
	w := startWatching(t, path)

	save(t, path, named("a"))
	save(t, filepath.Join(dir, "unrelated"), "x")
	w.staysQuiet()

	save(t, path+".tmp", named("renamed"))
	must(t, os.Rename(path+".tmp", path))
	w.await("renamed")

	must(t, os.RemoveAll(dir))
	w.await("broken")
	save(t, path, named("recreated"))
	w.await("recreated")

	save(t, path, "include: parts/*/*.yaml\n")
	w.await("mcpproxy")
	save(t, filepath.Join(dir, "parts", "x", "new.yaml"), named(`"${{ file.name.txt }}"`))
	w.await("broken")
	save(t, filepath.Join(dir, "parts", "x", "name.txt"), "text")
	w.await("text")
}

func TestWatchSeesAChangeMadeBeforeWatch(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "main.yaml")
	save(t, path, named("a"))
	_, sources, _ := config.Load(config.Options{Files: []string{path}})
	if then := sources.Snapshot(); !then.Equal(then.Reread()) {
		t.Error("it has changed already")
	}
	save(t, path, named("b"))
	if then := sources.Snapshot(); then.Equal(then.Reread()) {
		t.Error("it has not changed")
	}
	w := startWatching(t, path)
	w.Watch(sources)
	w.await("b")
}

func TestWatchConfigMap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	t.Parallel()
	dir := t.TempDir()
	swap := func(i int) {
		save(t, filepath.Join(dir, fmt.Sprint("..", i), "main.yaml"), named(fmt.Sprint("v", i)))
		must(t, os.Symlink(fmt.Sprint("..", i), filepath.Join(dir, "..tmp")))
		must(t, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")))
		must(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..", i-1))))
	}
	swap(0)
	must(t, os.Symlink("..data/main.yaml", filepath.Join(dir, "main.yaml")))
	w := startWatching(t, filepath.Join(dir, "main.yaml"))
	for i := 1; i < 8; i++ {
		swap(i)
		w.await(fmt.Sprint("v", i))
	}
	save(t, filepath.Join(dir, "..7", "main.yaml"), named("target"))
	w.await("target")
}

func TestWatchWaitsForAWriter(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "main.yaml")
	save(t, path, named("a"))
	w := startWatching(t, path)
	f, err := os.Create(path)
	must(t, err)
	w.staysQuiet()
	_, err = f.WriteString("log: {}\n")
	must(t, err)
	if openForWriting(path) {
		w.staysQuiet()
	} else {
		t.Log("this system does not tell that a file is open")
	}
	_, err = f.WriteString(named("b"))
	must(t, err)
	must(t, f.Close())
	w.await("b")
}

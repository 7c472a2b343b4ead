package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// watched is a config that is reloaded as the product would.
type watched struct {
	*Watcher
	t    *testing.T
	path string
}

func named(name string) string { return "server: {name: " + name + "}\n" }

func watch(t *testing.T, path string) watched {
	watcher, err := NewWatcher()
	must(t, err)
	t.Cleanup(watcher.Close)
	w := watched{watcher, t, path}
	w.load()
	return w
}

func (w watched) load() string {
	cfg, sources, problems := Load(Options{Files: []string{w.path}, Eval: evalLookup})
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
	write(t, path, named("a"))
	w := watch(t, path)

	write(t, path, named("a"))
	write(t, filepath.Join(dir, "unrelated"), "x")
	w.staysQuiet()

	write(t, path+".tmp", named("renamed"))
	must(t, os.Rename(path+".tmp", path))
	w.await("renamed")

	must(t, os.RemoveAll(dir))
	w.await("broken")
	write(t, path, named("recreated"))
	w.await("recreated")

	write(t, path, "include: parts/*/*.yaml\n")
	w.await("mcpproxy")
	write(t, filepath.Join(dir, "parts", "x", "new.yaml"), named(`"${{ file.name.txt }}"`))
	w.await("broken")
	write(t, filepath.Join(dir, "parts", "x", "name.txt"), "text")
	w.await("text")
}

func TestWatchSeesAChangeMadeBeforeWatch(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "main.yaml")
	write(t, path, named("a"))
	_, sources, _ := Load(Options{Files: []string{path}})
	equal(t, sources.Changed(), false)
	write(t, path, named("b"))
	equal(t, sources.Changed(), true)
	w := watch(t, path)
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
		write(t, filepath.Join(dir, fmt.Sprint("..", i), "main.yaml"), named(fmt.Sprint("v", i)))
		must(t, os.Symlink(fmt.Sprint("..", i), filepath.Join(dir, "..tmp")))
		must(t, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")))
		must(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..", i-1))))
	}
	swap(0)
	must(t, os.Symlink("..data/main.yaml", filepath.Join(dir, "main.yaml")))
	w := watch(t, filepath.Join(dir, "main.yaml"))
	for i := 1; i < 8; i++ {
		swap(i)
		w.await(fmt.Sprint("v", i))
	}
	write(t, filepath.Join(dir, "..7", "main.yaml"), named("target"))
	w.await("target")
}

func TestWatchWaitsForAWriter(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "main.yaml")
	write(t, path, named("a"))
	w := watch(t, path)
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

// Package e2e tests the built mcpproxy binary from outside, as its users meet it.
//
// The files named harness_*_test.go hold the helpers. Tests with the TypeScript SDK need Node 22 or later and
// "npm install" in e2e/node; without them they skip, unless CI=true. So do those that read public documents
// from the folder that TEST_DATA_DIR names.
package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	repoRoot = ".."
	// builtVersion is linked into the binary under test.
	builtVersion = "0.0.0-e2e"
)

// binary is the path of mcpproxy. It is set before any test runs.
var binary string

func TestMain(m *testing.M) {
	if era := os.Getenv(statefulChildVariable); era != "" {
		serveStatefulChild(era)
		return
	}
	if os.Getenv(surfaceChildVariable) != "" {
		serveSurfaceChild()
		return
	}
	// These tests mostly wait, so more than one for each core can run. A -parallel flag still wins.
	_ = flag.Set("test.parallel", "6")
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "mcpproxy-e2e")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	args := []string{"build", "-o", dir, "-buildvcs=false", "-ldflags", "-X main.version=" + builtVersion}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "mcpproxy/cmd/mcpproxy")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building mcpproxy: %w\n%s", err, out)
	}
	if binary, err = exec.LookPath(filepath.Join(dir, "mcpproxy")); err != nil {
		return err
	}
	// However a test starts mcpproxy, its store file stays out of the home folder.
	if err := os.Setenv("XDG_STATE_HOME", dir); err != nil {
		return err
	}
	m.Run()
	return nil
}

// watchSources lists every source folder. The cache of "go test" knows only what a running test has opened,
// so without this it would repeat an old verdict after the product has changed.
var watchSources = sync.OnceValue(func() error {
	return filepath.WalkDir(repoRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != repoRoot && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return filepath.SkipDir
		}
		return err
	})
})

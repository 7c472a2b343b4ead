// Package publicdata finds the public documents that some tests read. .ci/run assembles them.
package publicdata

import (
	"os"
	"path/filepath"
	"testing"
)

// Glob gives the files under TEST_DATA_DIR, an absolute path, that match a pattern.
// If there are none it skips the test, or fails it when CI is true.
func Glob(t testing.TB, pattern string) []string {
	t.Helper()
	dir := os.Getenv("TEST_DATA_DIR")
	if paths, _ := filepath.Glob(filepath.Join(dir, pattern)); dir != "" && len(paths) > 0 {
		return paths
	}
	end := t.Skipf
	if os.Getenv("CI") == "true" {
		end = t.Fatalf
	}
	end("this test needs %s in the folder that TEST_DATA_DIR names", pattern)
	return nil
}

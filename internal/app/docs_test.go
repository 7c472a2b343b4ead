package app

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// A block that names files or variables is fenced as "yaml partial", and is left out.
func TestConfigsInTheDocsLoad(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	block, path, found := regexp.MustCompile("(?ms)^[ \t]*```ya?ml[ \t\r]*\n(.*?)^[ \t]*```"), filepath.Join(t.TempDir(), "block.yaml"), 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, match := range block.FindAllSubmatch(text, -1) {
			found++
			must(t, os.WriteFile(path, match[1], 0o600))
			if report := Load(Source{Files: []string{path}}).Report(); report != "" {
				t.Errorf("%s:\n%s", page, report)
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no configs")
	}
}

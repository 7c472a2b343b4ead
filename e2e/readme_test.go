package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each config in the README is followed by a command and what it prints.
func TestREADMEShowsRealOutput(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(repoRoot, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("```yaml\n([^`]*)```\n\n```console\n\\$ mcpproxy ([^'\n]*)'(.*)'\n([^`]*)```").FindAllStringSubmatch(string(text), -1)
	if len(examples) != 3 {
		t.Fatalf("found %d examples, want 3", len(examples))
	}
	version := regexp.MustCompile(`mcpproxy/\S+`)
	for _, example := range examples {
		got := runCLI(t, setup{Config: example[1]}, append(strings.Fields(example[2]), example[3])...).wantExit(t, 0)
		printed := version.ReplaceAllString(got.Stderr+got.Stdout, "mcpproxy/dev")
		if strings.TrimSpace(printed) != strings.TrimSpace(example[4]) {
			t.Errorf("mcpproxy %sprints:\n%s\nand the README shows:\n%s", example[2], printed, example[4])
		}
	}
}

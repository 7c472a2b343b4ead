package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"mcpproxy/config/node"
)

func filesIn(dir, glob string) ([]any, error) {
	return (&Constants{Sources: &node.Sources{}}).Files(node.Pos{File: "main.yaml"}, dir, glob)
}

func TestWhichFilesAFolderGives(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"d/a.md", "d/b.txt", "d/sub/c.md", "d/.hidden.md", "d/.git/config", "d/sub/.swap", "d-outside/private.md", "od[d]/a.md"} {
		write(t, path, "text")
	}
	for link, target := range map[string]string{
		"d/alias.md": "a.md", "d/twin": "sub", "d/out.md": "../d-outside/private.md", "d/out": "../d-outside", "d/broken.md": "none",
		"d/sub/up": "..", "d/here": ".", "d/ping": "pong", "d/pong": "ping", "entry": "d",
	} {
		must(t, os.Symlink(target, link))
	}
	for _, c := range [][3]string{
		{"d", "**", "a.md alias.md b.txt sub/c.md twin/c.md"},
		{"d", "*.md", "a.md alias.md"},
		{"d", "**/c.md", "sub/c.md twin/c.md"},
		{"d", "sub/*", "sub/c.md"},
		{"d", "*.{txt,json}", "b.txt"},
		{"d", ".*", ""},
		{"d", "../d-outside/*", ""},
		{"entry", "*.md", "a.md alias.md"},
		{"od[d]", "*", "a.md"},
	} {
		files, err := filesIn(c[0], c[1])
		must(t, err)
		var paths []string
		for _, file := range files {
			paths = append(paths, file.(map[string]any)["path"].(string))
		}
		if got := strings.Join(paths, " "); got != c[2] {
			t.Errorf("files(%q, %q) gave %q, want %q", c[0], c[1], got, c[2])
		}
	}
	for _, c := range [][3]string{{"none", "*", "cannot read the folder"}, {"d/a.md", "*", "cannot read the folder"}, {"d", "[", "not a valid pattern"}} {
		if _, err := filesIn(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("files(%q, %q) gave %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestFilesKeepTheirBytes(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		name, mediaType string
		content         any
	}{
		{"bom.MD", "text/markdown", "\uFEFFone\r\ntwo\r\n"},
		{"empty", "text/plain", ""},
		{"template.yaml", "application/yaml", "a: ${{ env.HOME }}"},
		{"image.png", "image/png", []byte("\x89PNG\x00")},
		{"utf16", "application/octet-stream", []byte("\xff\xfea\x00")},
	} {
		stored := fmt.Sprintf("%s", c.content)
		write(t, c.name, stored)
		files, err := filesIn(".", c.name)
		must(t, err)
		equal(t, files, []any{map[string]any{
			"path": c.name, "size": len(stored), "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(stored))), "mime_type": c.mediaType, "content": c.content,
		}})
	}
}

package config

import (
	"cmp"
	"fmt"
	"mime"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"mcpproxy/config/node"
)

// maxFolderBytes bounds the files that one call of files() reads, all of which stay in memory.
const maxFolderBytes = 256 << 20

// Read gives the bytes of a file whose path is resolved. Every file that a config names is read through it.
func (c *Constants) Read(path string) ([]byte, error) {
	if err := c.checkReach(path); err != nil {
		return nil, err
	}
	return c.Sources.Read(path)
}

// checkReach refuses a path that a pack may not read, by whatever links it gets there.
func (c *Constants) checkReach(path string) error {
	if c.With == nil {
		return nil
	}
	resolve := node.RealPath
	target, err := resolve(path)
	if err != nil { // it is missing, which only a path inside may learn
		resolve = filepath.Abs
		target, _ = resolve(path)
	}
	for _, root := range c.readable {
		if root, err := resolve(root); err == nil && node.Within(root, target) {
			return nil
		}
	}
	c.reachedOutside.Store(true)
	return fmt.Errorf(`a pack reads only its own folder and the paths in with, and %s is outside them; pass it in a param with "format: path"`, path)
}

// ReachedOutside reports whether a pack has been refused a path.
func (c *Constants) ReachedOutside() bool { return c.reachedOutside.Load() }

// Files gives what the function files does for a folder named at from.
func (c *Constants) Files(from node.Pos, dir, glob string) ([]any, error) {
	dir = c.Resolve(from, dir)
	if err := c.checkReach(dir); err != nil {
		return nil, err
	}
	paths, err := c.Sources.Find(node.Pattern{Dir: dir, Glob: glob})
	if err != nil {
		return nil, err
	}
	files, total := make([]any, len(paths)), 0
	for i, path := range paths {
		data, err := c.Sources.Read(path)
		if err != nil {
			return nil, err
		}
		if total += len(data); total > maxFolderBytes {
			return nil, fmt.Errorf("the files take more than %s together; choose fewer with the pattern", Size(maxFolderBytes))
		}
		var content any = data
		if utf8.Valid(data) {
			content = string(data)
		}
		relative, _ := filepath.Rel(dir, path) // it was found there
		files[i] = map[string]any{
			"path": filepath.ToSlash(relative), "size": len(data), "sha256": c.Sources.Digest(path), "mime_type": mediaType(path, content), "content": content,
		}
	}
	return files, nil
}

// mediaType goes by a file's extension. The ones named here are those that systems lack, or take for something else.
func mediaType(path string, content any) string {
	extension := strings.ToLower(filepath.Ext(path))
	known := map[string]string{
		".md": "text/markdown", ".yaml": "application/yaml", ".yml": "application/yaml", ".py": "text/x-python", ".sh": "text/x-shellscript", ".ts": "text/plain",
	}
	found, _, _ := strings.Cut(cmp.Or(known[extension], mime.TypeByExtension(extension)), ";")
	if _, isText := content.(string); isText {
		return cmp.Or(found, "text/plain")
	}
	return cmp.Or(found, "application/octet-stream")
}

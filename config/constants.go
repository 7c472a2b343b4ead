package config

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"mcpproxy/config/node"
)

// Constants is what expressions can see at load.
type Constants struct {
	Data    map[string]any
	Secrets map[string]string
	Getenv  func(string) (string, bool)
	Sources *node.Sources
	// StandIn, unless nil, gives the value of a variable that is unset and has no default.
	StandIn func(name string) string
	// Unset says, for each secrets.NAME and with.NAME that holds only a stand-in, why it does. Anyone could guess a
	// stand-in, so only the parts that a run does not use may read these.
	Unset map[string]string

	// With is what a pack was given, with its defaults; nil outside a pack. GivenWith is the same before its paths were
	// resolved, and SecretWith names the fields that hold a secret.
	With, GivenWith map[string]any
	SecretWith      []string
	// WithFields names all that it could be given, or is nil if that is anything.
	WithFields []string

	// unused is Options.Unused.
	unused Parts
	// readable has the files and folders that a pack may read.
	readable []string
	// reachedOutside is set once any other path has been asked for.
	reachedOutside atomic.Bool
	// settings has the value of each setting that was written as an expression.
	settings map[*node.Node]*node.Node
}

// Settings gives, as JSON, the values of the settings in a part of the config that were written as expressions.
func (c *Constants) Settings(n *node.Node) (values []byte) {
	if n != nil {
		n.Walk(func(part *node.Node) {
			if value := c.settings[part]; value != nil {
				values = append(append(values, value.JSON()...), ',')
			}
		})
	}
	return values
}

// Resolve returns path as seen from the file that names it. A path from a variable or a flag is relative to the
// working directory.
func (c *Constants) Resolve(from node.Pos, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(from.File), path)
}

// File reads a file named at from. JSON and YAML are parsed, other UTF-8 is a string with no byte order
// mark, and the rest is []byte.
func (c *Constants) File(from node.Pos, path string) (any, error) {
	path = c.Resolve(from, path)
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".json" || ext == ".yaml" || ext == ".yml" {
		n, err := c.parseFile(path)
		return n.Value(), err
	}
	content, err := c.Unparsed(node.Pos{}, path)
	if text, ok := content.(string); ok {
		content = strings.TrimPrefix(text, "\uFEFF")
	}
	return content, err
}

// Unparsed reads a file named at from, byte for byte: as a string if it is UTF-8, and otherwise as []byte.
func (c *Constants) Unparsed(from node.Pos, path string) (any, error) {
	data, err := c.Read(c.Resolve(from, path))
	switch {
	case err != nil:
		return nil, err
	case utf8.Valid(data):
		return string(data), nil
	}
	return data, nil
}

// FileJSON returns a JSON or YAML file, whose path is already resolved, as JSON in the author's order.
func (c *Constants) FileJSON(path string) ([]byte, error) {
	n, err := c.parseFile(path)
	return n.JSON(), err
}

func (c *Constants) parseFile(path string) (*node.Node, error) {
	data, err := c.Read(path)
	if err != nil {
		return nil, err
	}
	n, problems := node.Parse(path, data)
	if problems.HasErrors() {
		return nil, problems[0]
	}
	return n, nil
}

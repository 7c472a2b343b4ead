// Package importers has what the importers of HTTP APIs share: names, the flags --url and --only, and the config that
// they print.
package importers

import (
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

const (
	// maxListed is how many tools are listed. Any more, and they are left for search to find.
	maxListed = 40
	maxResult = "40KiB"
	// paramWidth lets most params stand on one line with their description.
	paramWidth = 160
)

// Config is an imported config, before it is written.
type Config struct {
	Upstreams, Tools protocol.Object
	// Schemas is nil if there are none.
	Schemas protocol.Raw
	// Methods has the HTTP method of each tool, whether that is declared or exposed. The rules follow from it.
	Methods []string

	secrets protocol.Object
}

// Literal keeps text from being evaluated, and from being refused as a shell's variable.
func Literal(text string) string { return strings.ReplaceAll(text, "${", `${{ "${" }}`) }

// rules gives only those that match a tool, since any other would be a load error.
func (c *Config) rules() protocol.Raw {
	if len(c.Methods) == 0 {
		return nil
	}
	var names []string
	for _, upstream := range c.Upstreams {
		names = append(names, upstream.Name)
	}
	match := protocol.Object{}.With("upstream", protocol.QuoteAll(names))
	if len(names) == 1 {
		match = protocol.Object{}.WithText("upstream", names[0])
	}
	all := protocol.Object{}.With("match", match.Raw()).WithText("max_result", maxResult)
	if len(c.Methods) > maxListed {
		all = all.With("search", protocol.Raw("true"))
	}
	rules := []protocol.Raw{all.Raw()}
	if slices.Contains(c.Methods, "DELETE") {
		rules = append(rules, protocol.Raw(`{"match":{"http":"DELETE"},"confirm":true}`))
	}
	return protocol.List(rules)
}

// Write gives the config as YAML, or nil and a problem. Rules come before the tools, where a reader will see them.
func (c *Config) Write(problems *node.Problems) []byte {
	sections := protocol.Object{}.With("secrets", NonEmpty(c.secrets)).With("upstreams", NonEmpty(c.Upstreams)).
		With("rules", c.rules()).With("tools", NonEmpty(c.Tools)).With("schemas", c.Schemas)
	root, found := node.Parse("config.json", sections.Raw())
	if root == nil {
		problems.Addf(node.Pos{}, "writing the config: %s", found[0].Message)
		return nil
	}
	text, err := node.WriteWidth(root, paramWidth)
	if err != nil {
		problems.Addf(node.Pos{}, "%v", err)
	}
	return text
}

// NonEmpty gives nil for an object with no members, so that With leaves it out.
func NonEmpty(object protocol.Object) protocol.Raw {
	if len(object) == 0 {
		return nil
	}
	return object.Raw()
}

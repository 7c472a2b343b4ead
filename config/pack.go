package config

import (
	"fmt"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// Use installs a pack. A bare string is the pack.
type Use struct {
	Origin
	Source string          `key:"pack" required:"true" short:"true" doc:"The name of a built-in pack, or the path of a file."`
	With   Map[*node.Node] `key:"with" is:"value" doc:"The pack's params."`
	Prefix string          `key:"prefix" doc:"Put before the name of each of its tools, prompts and triggers."`
	// Broken is set when the loader found errors in it.
	Broken bool
}

func (u *Use) check(c *checker) {
	if u.Prefix != "" && protocol.CheckToolName(u.Prefix) != nil {
		c.invalid("prefix", "", `may have only letters, digits, "_", "-" and "."`)
	}
}

// Manifest is what makes a file a pack.
type Manifest struct {
	Origin
	Description string     `key:"description" doc:"What the pack serves."`
	Params      *node.Node `key:"params" is:"schema" doc:"What with must look like. A field with \"format: path\" starts from the file that uses the pack."`
}

// Pack is one use of a pack. Its routes, flows, rules, upstreams and tests are in the Config that uses it, and know it as their
// Origin's Pack. A nil one stands for that config itself.
type Pack struct {
	// Name tells it from the other uses. The names of its flows and upstreams start with it, and its state is stored under it.
	Name string
	// Prefix is its own, after those of the packs that use it.
	Prefix string
	Use    *Use
	// Config is its file alone, for its Constants, Schemas and State.
	Config *Config
}

// Own gives the name by which a flow or an upstream of the pack goes.
func (p *Pack) Own(name string) string {
	if p == nil {
		return name
	}
	return p.Name + "/" + name
}

// Prefixed gives the name by which a tool, a prompt or a trigger of the pack goes.
func (p *Pack) Prefixed(name string) string {
	if p == nil {
		return name
	}
	return p.Prefix + name
}

// Holds reports whether other is this pack, or one that it uses at any depth. The config itself holds all.
func (p *Pack) Holds(other *Pack) bool {
	for other != nil && other != p {
		other = other.Use.Pack
	}
	return other == p
}

// Trail says which use led to the pack, to end a problem's message. It is empty for the config itself.
func (p *Pack) Trail() string {
	var trail strings.Builder
	for ; p != nil; p = p.Use.Pack {
		fmt.Fprintf(&trail, " (in pack %q, used at %s)", p.Use.Source, p.Use.At("pack"))
	}
	return trail.String()
}

// Of gives the file that a pack's parts come from, for its Constants, Schemas and State. For nil, that is c.
func (c *Config) Of(pack *Pack) *Config {
	if pack == nil {
		return c
	}
	return pack.Config
}

package compile

import (
	"path/filepath"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

func schemaSource(name string, n *node.Node) schema.Source {
	return schema.Source{Name: name, JSON: n.JSON(), Dir: filepath.Dir(n.Pos.File)}
}

func (c *Compiler) namedSchemas() {
	opts := schema.Options{ReadFile: c.Config.Constants.FileJSON, Nearest: node.Nearest}
	for _, e := range c.Config.Schemas {
		if e.Value != nil {
			opts.Named = append(opts.Named, schemaSource(e.Key, e.Value))
		}
	}
	var problems []schema.Problem
	c.schemas, problems = schema.NewSet(opts)
	for _, p := range problems {
		c.About("schema", p.Schema)
		c.schemaProblem(nil, p)
	}
}

func (c *Compiler) schemaProblem(n *node.Node, p schema.Problem) {
	if p.Schema != "" {
		n, _ = c.Config.Schemas.Get(p.Schema)
	}
	c.Hint(n.Locate(p.Path, p.OnKey), p.Message, p.Hint)
}

// Schema compiles a schema. It gives nil for none, and for one with problems.
func (c *Compiler) Schema(n *node.Node) *schema.Schema {
	if n == nil || n.Kind == node.Null {
		return nil
	}
	compiled, problems := c.schemas.Compile(schemaSource("", n))
	for _, p := range problems {
		c.schemaProblem(n, p)
	}
	if len(problems) > 0 {
		return nil
	}
	return compiled
}

// Params is Schema for one that must describe an object.
func (c *Compiler) Params(n *node.Node) *schema.Schema {
	compiled := c.Schema(n)
	if compiled != nil && !compiled.IsObject() {
		c.Hint(n.Pos, "params must describe an object", "name each field, as in `params: {query: string}`")
		return nil
	}
	return compiled
}

// BuiltIn compiles a schema that is part of the program.
func (c *Compiler) BuiltIn(source string) *schema.Schema {
	compiled, problems := c.schemas.Compile(schema.Source{JSON: protocol.Raw(source)})
	if len(problems) > 0 {
		panic("built-in schema: " + problems[0].Message)
	}
	return compiled
}

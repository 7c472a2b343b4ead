package routes

import (
	"fmt"
	"path/filepath"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

func schemaSource(name string, node *node.Node) schema.Source {
	return schema.Source{Name: name, JSON: node.JSON(), Dir: filepath.Dir(node.Pos.File)}
}

func (c *compiler) namedSchemas() {
	opts := schema.Options{ReadFile: c.cfg.Constants.FileJSON, Nearest: node.Nearest}
	for _, e := range c.cfg.Schemas {
		if e.Value != nil {
			opts.Named = append(opts.Named, schemaSource(e.Key, e.Value))
		}
	}
	var problems []schema.Problem
	c.schemas, problems = schema.NewSet(opts)
	for _, p := range problems {
		c.subject = fmt.Sprintf("schema %q", p.Schema)
		c.schemaProblem(nil, p)
	}
}

func (c *compiler) schemaProblem(node *node.Node, p schema.Problem) {
	if p.Schema != "" {
		node, _ = c.cfg.Schemas.Get(p.Schema)
	}
	c.hint(node.Locate(p.Path, p.OnKey), p.Message, p.Hint)
}

// schema compiles a schema. It gives nil for none, and for one with problems.
func (c *compiler) schema(n *node.Node) *schema.Schema {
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

func (c *compiler) params(node *node.Node) *schema.Schema {
	compiled := c.schema(node)
	if compiled != nil && !compiled.IsObject() {
		c.hint(node.Pos, "params must describe an object", "name each field, as in `params: {query: string}`")
		return nil
	}
	return compiled
}

// builtIn compiles a schema that is part of the program.
func (c *compiler) builtIn(source string) *schema.Schema {
	compiled, problems := c.schemas.Compile(schema.Source{JSON: protocol.Raw(source)})
	if len(problems) > 0 {
		panic("built-in schema: " + problems[0].Message)
	}
	return compiled
}

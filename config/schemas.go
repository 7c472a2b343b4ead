package config

import (
	"path/filepath"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Schemas compiles the schemas that are written in a config or a pack, and reports their problems where they are.
type Schemas struct {
	report *node.Reporter
	named  Map[*node.Node]
	set    *schema.Set
	// builtIn has those that BuiltIn has compiled, by their text.
	builtIn map[string]*schema.Schema
}

// NewSchemas compiles the named schemas, which the others may refer to.
func NewSchemas(named Map[*node.Node], constants *Constants, report *node.Reporter) *Schemas {
	opts := schema.Options{ReadFile: constants.FileJSON, Nearest: node.Nearest}
	for _, e := range named {
		if e.Value != nil {
			opts.Named = append(opts.Named, schemaSource(e.Key, e.Value))
		}
	}
	set, problems := schema.NewSet(opts)
	s := &Schemas{report, named, set, map[string]*schema.Schema{}}
	for _, p := range problems {
		report.About("schema", p.Schema)
		s.problem(nil, p)
	}
	return s
}

func schemaSource(name string, n *node.Node) schema.Source {
	return schema.Source{Name: name, JSON: n.JSON(), Dir: filepath.Dir(n.Pos.File)}
}

func (s *Schemas) problem(n *node.Node, p schema.Problem) {
	if p.Schema != "" {
		n, _ = s.named.Get(p.Schema)
	}
	s.report.Hint(n.Locate(p.Path, p.OnKey), p.Message, p.Hint)
}

// Schema compiles a schema. It gives nil for none, and for one with problems.
func (s *Schemas) Schema(n *node.Node) *schema.Schema {
	if n == nil || n.Kind == node.Null {
		return nil
	}
	compiled, problems := s.set.Compile(schemaSource("", n))
	for _, p := range problems {
		s.problem(n, p)
	}
	if len(problems) > 0 {
		return nil
	}
	return compiled
}

// Params is Schema for one that must describe an object.
func (s *Schemas) Params(n *node.Node) *schema.Schema {
	compiled := s.Schema(n)
	if compiled != nil && !compiled.IsObject() {
		s.report.Hint(n.Pos, "params must describe an object", "name each field, as in `params: {query: string}`")
		return nil
	}
	return compiled
}

// BuiltIn compiles a schema that is part of the program.
func (s *Schemas) BuiltIn(source string) *schema.Schema {
	if known := s.builtIn[source]; known != nil {
		return known
	}
	compiled, problems := s.set.Compile(schema.Source{JSON: protocol.Raw(source)})
	if len(problems) > 0 {
		panic("built-in schema: " + problems[0].Message)
	}
	s.builtIn[source] = compiled
	return compiled
}

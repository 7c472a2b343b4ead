package steps

import (
	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// let binds its names in order, so that each value can read those before it. Its outcome is the last value.
func let(b *compile.Block, decl config.Map[*node.Node]) engine.Action {
	values := make([]*template.Template, len(decl))
	for i, e := range decl {
		values[i] = b.Compile(e.Value)
		b.Assign(e.Key, e.Pos)
	}
	return func(r *engine.Runner) (v any, err error) {
		for i, value := range values {
			if v, err = value.Value(r.Scope); err != nil {
				return nil, err
			}
			r.Scope.Set(decl[i].Key, v)
		}
		return v, nil
	}
}

package config

import (
	"path/filepath"
	"strings"

	"mcpproxy/config/node"
)

// Load reads, merges and decodes a config, and reports all that is wrong with it in one pass.
// The Config is nil if a file could not be parsed; otherwise it holds whatever made sense. Sources is never nil.
func Load(opts Options) (*Config, *node.Sources, node.Problems) {
	env := map[string]string{}
	for _, pair := range opts.Environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	sources := &node.Sources{}
	d := &decoder{eval: opts.Eval, constants: &Constants{
		Data: map[string]any{}, Secrets: map[string]string{}, Sources: sources, settings: map[*node.Node]*node.Node{},
		Getenv: func(name string) (string, bool) {
			value, ok := env[name]
			return value, ok
		},
	}}
	view := func(root *node.Node) *node.Node { return root }
	if opts.StandIns {
		d.constants.StandIn = standIn
		view = func(root *node.Node) *node.Node { return withoutDeployment(root, env) }
	}
	cfg := d.load(configShape(opts.Steps), opts.Files, append(variableOverrides(env), opts.Flags...), view)
	for i, p := range d.problems {
		d.problems[i].Message, d.problems[i].Hint = sources.Mask(p.Message), sources.Mask(p.Hint)
	}
	return cfg, sources, d.problems
}

func (d *decoder) load(s *shape, files []string, overrides []Override, view func(*node.Node) *node.Node) *Config {
	layers, complete := newStack(s), true
	push := func(root *node.Node) {
		if err := layers.push(root); err != nil {
			d.problems.Addf(root.Pos, "merging layers: %v", err)
		}
	}
	cfg := &Config{Constants: d.constants, shape: s, eval: d.eval}
	for _, file := range files {
		in := includer{decoder: d, seen: map[string]bool{}}
		in.read(filepath.Clean(file), node.Pos{})
		for _, root := range in.roots {
			hideLiterals(d.constants.Sources, root, s, false)
		}
		if complete = complete && !in.failed; complete {
			push(in.join(in.roots, s, ""))
			cfg.Include = append(cfg.Include, in.included...)
		}
	}
	d.constants.Sources.Conceal(d.problems, s.keyNames())
	if !complete {
		return nil
	}
	for _, o := range overrides {
		if len(o.Path) > 0 {
			push(overrideNode(o, o.Path, layers.root(), s, &key{}))
		}
	}
	d.decodeConfig(cfg, view(layers.root()), s)
	return cfg
}

package config

import (
	"errors"
	"path/filepath"
	"strings"

	"mcpproxy/config/node"
)

// Options says what to load. Layers apply in the order of the fields, and the last wins.
type Options struct {
	Files []string
	// Environ is the environment, as os.Environ gives it.
	Environ []string
	Flags   []Override
	// StandIns loads a config only to see what it offers, and never to serve it: no secret is read, unset variables
	// get a stand-in, and the settings that only a running server needs are left out.
	StandIns bool
	// Unused has the parts that this run will not use. A secret or a variable that only they read may be unset.
	Unused Parts
	// Eval is nil if a setting that holds ${{ }} is to be an error.
	Eval Evaluator
	// Steps are the actions that a step may have.
	Steps []StepKind
	// ProcessMemory is the bytes that this process may use, or zero if nothing limits it.
	ProcessMemory int64
}

// Evaluator gives the value of a string that holds ${{ }}. Secrets says whether it may read c.Secrets. An error with a
// method Offset() int is placed at that byte of source, and one with Hint() string gives the fix.
type Evaluator func(source string, at node.Pos, c *Constants, secrets bool) (any, error)

// Override is a setting given by a flag, such as {"--listen", {"server", "listen"}, ":80"}.
type Override struct {
	Flag  string
	Path  []string
	Value string
}

// Load reads, merges and decodes a config, and reports all that is wrong with it in one pass.
// The Config is nil if a file could not be parsed; otherwise it holds whatever made sense. Sources is never nil.
func Load(opts Options) (*Config, *node.Sources, node.Problems) {
	env := map[string]string{}
	for _, pair := range opts.Environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	sources := &node.Sources{}
	d := &decoder{eval: opts.Eval, unavailable: map[string]bool{}, constants: &Constants{
		unused: opts.Unused, Data: map[string]any{}, Secrets: map[string]string{}, Unset: map[string]string{}, Sources: sources, settings: map[*node.Node]*node.Node{},
		Getenv: func(name string) (string, bool) {
			value, ok := env[name]
			return value, ok
		},
	}}
	cfg := &Config{Constants: d.constants, shape: configShape(opts.Steps), eval: opts.Eval}
	if opts.StandIns {
		d.constants.StandIn, d.constants.unused = standIn, AllParts
	}
	switch root := d.merge(cfg, opts); {
	case root == nil:
		cfg = nil
	case opts.StandIns:
		d.decodeConfig(cfg, withoutDeployment(root, env))
	default:
		d.decodeConfig(cfg, d.constants.withoutUnused(root, env))
	}
	if cfg != nil {
		cfg.Server.Limits.fillMemory(opts.ProcessMemory)
		if cfg.Manifest != nil {
			d.failf(cfg.KeyAt("pack"), "name it in a config, as in use: [{pack: ./"+filepath.Base(cfg.KeyAt("pack").File)+"}]", "this file is a pack, which can only be used")
			cfg, d.problems = nil, d.problems[len(d.problems)-1:]
		} else {
			installer{d, cfg}.install(cfg, nil)
		}
	}
	for i, p := range d.problems {
		d.problems[i].Message, d.problems[i].Hint = sources.Mask(p.Message), sources.Mask(p.Hint)
	}
	return cfg, sources, d.problems
}

// merge gives all layers as one root, or nil if a file could not be parsed. It notes in cfg what the files include.
func (d *decoder) merge(cfg *Config, opts Options) *node.Node {
	layers, complete := newLayers(cfg.shape), true
	var err error
	for _, file := range opts.Files {
		in := includer{decoder: d, seen: map[string]bool{}}
		in.read(filepath.Clean(file), node.Pos{})
		for _, root := range in.roots {
			hideLiterals(d.constants.Sources, root, cfg.shape, false)
		}
		if complete = complete && !in.failed; complete {
			err = errors.Join(err, layers.addFile(in.join(in.roots, cfg.shape, "")))
			cfg.Include = append(cfg.Include, in.included...)
		}
	}
	d.constants.Sources.RedactUnparsed(d.problems, cfg.shape.keyNames())
	if !complete {
		return nil
	}
	err = errors.Join(err, layers.addVariables(opts.Environ))
	for _, flag := range opts.Flags {
		err = errors.Join(err, layers.addFlag(flag))
	}
	if err != nil {
		d.problems.Addf(layers.pos, "merging layers: %v", err)
	}
	return layers.rootOf(layers.koanf.Raw())
}

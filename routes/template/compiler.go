package template

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// loadTimeout bounds an expression in a setting.
const loadTimeout = 30 * time.Second

// Compiler compiles the templates of one config.
type Compiler struct {
	*node.Reporter
	// Pack is the one whose parts are being compiled, or nil.
	Pack *config.Pack

	cfg       *config.Config
	constants *config.Constants
	// inputs has the value or digest of each thing that templates have taken in since the last Hash.
	inputs [][]byte
	// dataDigests has those of the entries of data that have been read, which may be large.
	dataDigests map[dataEntry]string
}

type dataEntry struct {
	pack *config.Pack
	name string
}

// NewCompiler gives a compiler that adds its problems to a reporter.
func NewCompiler(cfg *config.Config, reporter *node.Reporter) *Compiler {
	return &Compiler{Reporter: reporter, cfg: cfg, constants: cfg.Constants, dataDigests: map[dataEntry]string{}}
}

// Enter makes what follows a part of a pack, or with nil of the config itself.
func (c *Compiler) Enter(pack *config.Pack) {
	c.Pack, c.constants, c.Trail = pack, c.cfg.Of(pack).Constants, pack.Trail()
}

// Aside compiles something else in the middle of one part, and then goes on with that part as it was.
func (c *Compiler) Aside(compile func()) {
	before, subject, trail := *c, c.Subject, c.Trail
	c.inputs = nil
	compile()
	*c, c.Subject, c.Trail = before, subject, trail
}

// Hash names one version of a part of the config. It covers the part's text and settings, the variables, secrets, data
// and files that templates have taken in since the last Hash, and any more that it is given.
func (c *Compiler) Hash(written *node.Node, more ...[]byte) string {
	parts := slices.Concat([][]byte{written.JSON(), c.constants.Settings(written)}, c.inputs, more)
	c.inputs = nil
	return Digest(parts...)
}

func (c *Compiler) noteInput(in expr.Input, at node.Pos) {
	var value string
	switch in.Source {
	case "data":
		entry := dataEntry{c.Pack, in.Name}
		if c.dataDigests[entry] == "" {
			c.dataDigests[entry] = valueDigest(fieldOrAll(c.constants.Data, in.Name))
		}
		value = c.dataDigests[entry]
	case "with":
		value = valueDigest(fieldOrAll(c.constants.GivenWith, in.Name))
	case "files":
		files, _ := c.constants.Files(at, in.Name, in.Glob) // they have been read once
		value = valueDigest(files)
	case "env":
		text, set := c.constants.Getenv(in.Name)
		value = text + strconv.FormatBool(set)
	case "secrets":
		value = c.constants.Secrets[in.Name]
	case "file":
		value = c.constants.Sources.Digest(c.constants.Resolve(at, in.Name))
	}
	c.inputs = append(c.inputs, []byte(value))
}

func fieldOrAll(fields map[string]any, name string) any {
	if name == "" {
		return fields
	}
	return fields[name]
}

// valueDigest hashes each text by itself first, since all of them together may be more than JSON is written for.
func valueDigest(v any) string {
	raw, _ := protocol.Marshal(protocol.MapLeaves(v, func(leaf any) any { // it came from the config
		switch leaf := leaf.(type) {
		case string:
			return Digest([]byte(leaf))
		case []byte:
			return Digest(leaf, nil)
		}
		return leaf
	}))
	return Digest(raw)
}

// Digest is a short hash of some parts.
func Digest(parts ...[]byte) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(part)
		sum.Write([]byte{0})
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func constantEnv(c *config.Constants, at node.Pos, secrets bool) *expr.Env {
	env := &expr.Env{
		Data: c.Data, Secrets: c.Secrets, AllowSecrets: secrets, Getenv: c.Getenv, StandIn: c.StandIn, Unset: c.Unset, Nearest: node.Nearest,
		With: c.With, SecretWith: c.SecretWith, Files: filesFrom{c, at},
	}
	if c.WithFields != nil {
		env.WithShape = ClosedShape(c.WithFields...)
	}
	return env
}

// filesFrom is the expr.Files of an expression that is written at a position.
type filesFrom struct {
	*config.Constants
	at node.Pos
}

func (f filesFrom) File(path string) (any, error)          { return f.Constants.File(f.at, path) }
func (f filesFrom) Raw(path string) (any, error)           { return f.Unparsed(f.at, path) }
func (f filesFrom) Folder(dir, glob string) ([]any, error) { return f.Files(f.at, dir, glob) }

// EvalSetting is the config.Evaluator of settings.
func EvalSetting(source string, at node.Pos, c *config.Constants, secrets bool) (any, error) {
	env := constantEnv(c, at, secrets)
	env.Hidden = map[string]string{}
	for _, name := range []string{"params", "request", "response", "client", "caller"} {
		env.Hidden[name] = name + " can't be read here: this value is read once, at load, when there is no call"
	}
	t, err := expr.Parse(source, env)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	scope := expr.NewScope(ctx)
	defer scope.Release()
	return t.Eval(scope)
}

package template

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"sync"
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
	constants *config.Constants
	// inputs has the value or digest of each thing that templates have taken in since the last Hash.
	inputs     [][]byte
	dataDigest func() string
}

// NewCompiler gives a compiler that adds its problems to a reporter.
func NewCompiler(cfg *config.Config, reporter *node.Reporter) *Compiler {
	return &Compiler{Reporter: reporter, constants: cfg.Constants, dataDigest: sync.OnceValue(func() string {
		data, _ := protocol.Marshal(cfg.Constants.Data) // it came from the config
		return Digest(data)
	})}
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
		value = c.dataDigest()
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
	return &expr.Env{
		Data: c.Data, Secrets: c.Secrets, AllowSecrets: secrets, Getenv: c.Getenv, StandIn: c.StandIn, Nearest: node.Nearest,
		File:    func(path string) (any, error) { return c.File(at, path) },
		RawFile: func(path string) (any, error) { return c.Unparsed(at, path) },
	}
}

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

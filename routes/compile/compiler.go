// Package compile turns the steps of a config into a program for the engine, and learns what they call and read.
// It is given the table of steps, and names only those that a body may have as keys.
package compile

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/routes/template"
	"mcpproxy/routes/uri"
)

// Compiler compiles the bodies of one config, and gathers their problems.
type Compiler struct {
	*node.Reporter
	Config    *config.Config
	Templates *template.Compiler
	Backends  *backend.Set
	// Notifications has the schema of each declared notification, or nil for one that takes anything.
	Notifications map[string]*schema.Schema

	kinds   []Kind
	schemas *schema.Set
}

// New compiles what all bodies share: the named schemas, the upstreams and the notifications' schemas.
func New(cfg *config.Config, kinds []Kind) *Compiler {
	c := &Compiler{Reporter: &node.Reporter{}, Config: cfg, Backends: &backend.Set{}, Notifications: map[string]*schema.Schema{}, kinds: kinds}
	c.Templates = template.NewCompiler(cfg, c.Reporter)
	c.namedSchemas()
	c.Backends.Compile(c.Templates, cfg.Upstreams, c.login)
	for _, e := range cfg.Notifications {
		c.About(protocol.Notification, e.Key)
		c.Notifications[e.Key] = c.Params(e.Value.Params)
	}
	return c
}

// Kind is one row of the table of steps.
type Kind struct {
	config.StepKind
	compile func(b *Block, value any) engine.Action
}

// NewKind describes a kind of step whose value in a config is a T. Is says what a *node.Node in T holds, if T has one.
func NewKind[T any](key, is string, traits config.Traits, compile func(*Block, T) engine.Action, doc string) Kind {
	return Kind{
		config.StepKind{Key: key, Doc: doc, Is: is, Type: reflect.TypeFor[T](), Traits: traits},
		func(b *Block, value any) engine.Action { return compile(b, value.(T)) },
	}
}

func (c *Compiler) kind(key string) Kind {
	return c.kinds[slices.IndexFunc(c.kinds, func(kind Kind) bool { return kind.Key == key })]
}

// Route is what steps know of the route that they belong to.
type Route struct {
	Kind protocol.Kind
	Name string
	// Decl is the route as it was declared; nil for one that an MCP upstream exposes.
	Decl *config.Route
	// Params and Result are nil when anything passes.
	Params, Result *schema.Schema
	// Template is set on a resource with variables.
	Template *uri.Template
	Timeout  time.Duration
	// Example makes up a result. It is nil if nothing describes one.
	Example engine.Sampler
	// Operation is the OpenAPI operation that the route exposes, if any. Withheld has the operations that are not
	// exposed, and whose paths the values of this one could spell.
	Operation *config.Operation
	Withheld  []OperationPath
}

// OperationPath is the name of an OpenAPI operation, and the paths that lead to it.
type OperationPath struct {
	Name string
	Path uri.PathPattern
}

// Format gives the form of the route's result, when it is served as this kind.
func (rt *Route) Format(kind protocol.Kind) result.Format {
	format := result.Format{Kind: kind, Name: rt.Name, Schema: rt.Result}
	if rt.Decl != nil {
		format.MimeType, format.Description = rt.Decl.MimeType, rt.Decl.Description
	}
	return format
}

// CheckConstant reports an error that every call would get, less its code and the position that it already has.
func (c *Compiler) CheckConstant(at node.Pos, err error) {
	if known, ok := errors.AsType[*engine.Failure](err); ok {
		c.Errorf(at, "%s%s", strings.ToLower(known.Public.Message[:1]), known.Public.Message[1:])
	} else if err != nil {
		c.Errorf(at, "%s", strings.TrimPrefix(err.Error(), at.String()+": "))
	}
}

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

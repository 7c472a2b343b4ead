// Package compile turns the steps of a config into a program for the engine, and learns what they call and read.
// It is given the table of steps, and names only those that a body may have as keys.
package compile

import (
	"errors"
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
	"mcpproxy/routes/replay"
	"mcpproxy/routes/result"
	"mcpproxy/routes/template"
	"mcpproxy/routes/uri"
)

// Compiler compiles the bodies of one config, and gathers their problems.
type Compiler struct {
	*node.Reporter
	// Schemas is that of the pack that is being compiled.
	*config.Schemas
	Config    *config.Config
	Templates *template.Compiler
	Backends  *backend.Set
	// Notifications has the schema of each declared notification, or nil for one that takes anything.
	Notifications map[string]*schema.Schema

	// Flow gives the flow that a step at a position calls, or nil after reporting why it can't.
	Flow func(name string, at node.Pos) *Flow
	// RouteCalls are the call steps that name their route, to check once all routes are known.
	RouteCalls []RouteCall
	// Broadcasts has each notification that a step sends to listeners, with the pack of that step.
	Broadcasts map[string]*config.Pack

	// Replays has the entries of every replay, to link once all routes are known.
	Replays replay.Links

	// stateUses are the state steps that wait or write.
	stateUses []stateUse
	kinds     []Kind
	// schemas has each pack's, and under nil the config's own.
	schemas map[*config.Pack]*config.Schemas
}

// New compiles what all bodies share: the named schemas, the upstreams and the notifications' schemas.
func New(cfg *config.Config, kinds []Kind) *Compiler {
	c := &Compiler{Reporter: &node.Reporter{}, Config: cfg, Backends: &backend.Set{}, Notifications: map[string]*schema.Schema{}, kinds: kinds}
	c.schemas, c.Broadcasts = map[*config.Pack]*config.Schemas{}, map[string]*config.Pack{}
	c.Templates = template.NewCompiler(cfg, c.Reporter)
	for _, pack := range append([]*config.Pack{nil}, cfg.Packs...) {
		c.Templates.Enter(pack)
		c.schemas[pack] = config.NewSchemas(cfg.Of(pack).Schemas, cfg.Of(pack).Constants, c.Reporter)
	}
	c.Backends.Compile(c.Templates, cfg.Upstreams, c.login)
	for _, e := range cfg.Notifications {
		c.Begin(e.Value.Pack, protocol.Notification, e.Key)
		c.Notifications[e.Key] = c.Params(e.Value.Params)
	}
	return c
}

// Begin makes what follows a part of a pack, which may be nil, and names it in problems.
func (c *Compiler) Begin(pack *config.Pack, kind any, name string) {
	c.Templates.Enter(pack)
	c.Schemas = c.schemas[pack]
	c.About(kind, name)
}

// Aside compiles something else in the middle of one part, and then goes on with that part as it was.
func (c *Compiler) Aside(compile func()) {
	c.Templates.Aside(compile)
	c.Schemas = c.schemas[c.Templates.Pack]
}

// RouteCall is a step that calls a route by a name that is known at load. In a pack, the name may lack the Prefix.
type RouteCall struct {
	Kind         protocol.Kind
	Prefix, Name string
	Pos          node.Pos
	// Reporter has the subject and the trail of the step.
	Reporter node.Reporter
}

// NoteRouteCall adds one to RouteCalls.
func (c *Compiler) NoteRouteCall(kind protocol.Kind, prefix, name string, at node.Pos) {
	c.RouteCalls = append(c.RouteCalls, RouteCall{kind, prefix, name, at, node.Reporter{Subject: c.Subject, Trail: c.Trail}})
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
	// MimeTypes has that of each URI that a template lists with one.
	MimeTypes map[string]string
	Timeout   time.Duration
	// Example makes up a result. It is nil if nothing describes one.
	Example engine.Sampler
	// Operation is the OpenAPI operation that the route exposes, if any. Withheld has the operations that are not
	// exposed, and whose paths the values of this one could spell.
	Operation *config.Operation
	Withheld  []OperationPath
	// Replays means that one of its bodies has a replay.
	Replays bool
}

// ListedSchema compiles the inputSchema or outputSchema under listed. It gives nil if there is none that can be read.
func (rt *Route) ListedSchema(key string) *schema.Schema {
	if rt.Decl == nil || rt.Decl.Listed.Get(key) == nil || rt.Kind != protocol.Tool && (rt.Kind != protocol.Method || key != "inputSchema") {
		return nil
	}
	listed, _ := schema.CompileForeign(rt.Decl.Listed.Get(key).JSON())
	return listed
}

// ParamsOrListed gives the schema whose defaults are filled in before a call is matched, or nil.
func (rt *Route) ParamsOrListed() *schema.Schema {
	switch {
	case rt.Kind == protocol.Resource: // it is matched by its URI
		return nil
	case rt.Params != nil:
		return rt.Params
	}
	return rt.ListedSchema("inputSchema")
}

// OperationPath is the name of an OpenAPI operation, and the paths that lead to it.
type OperationPath struct {
	Name string
	Path uri.PathPattern
}

// Format gives the form of the route's result, when it is served as this kind.
func (rt *Route) Format(kind protocol.Kind) result.Format {
	format := result.Format{Kind: kind, Name: rt.Name, Schema: rt.Result, MimeTypes: rt.MimeTypes}
	if rt.Decl != nil {
		format.MimeType, format.Description, format.Meta = rt.Decl.MimeType, rt.Decl.Description, rt.Decl.Meta.JSON()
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

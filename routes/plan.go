package routes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/steps"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// Plan is a compiled config. It is never changed.
type Plan struct {
	Config *config.Config
	// Routes are the declared routes, in the author's order within each kind, and then the exposed OpenAPI operations.
	Routes []*Route
	// Helpers are the proxy's own tools that the config calls for, under their usual names.
	Helpers []*Route
	Scopes  policy.Scopes
	// Extensions has the settings of each declared extension.
	Extensions protocol.Object
	// Unconfirmed warns of the rules that apply to nothing unless an MCP upstream lists it. A table logs those that remain.
	Unconfirmed node.Problems

	flows     []*Route
	rules     rules.Set
	backends  *backend.Set
	exposures []*exposedUpstream
	// notifications has the schema of each declared one, or nil if it takes anything.
	notifications map[string]*schema.Schema
	// broadcasts is compile.Compiler.Broadcasts.
	broadcasts    map[string]*config.Pack
	startingState map[*config.Pack]map[string]protocol.Raw
	hasTasks      bool
	// warned has what has been logged of the catalogues, since a plan is bound again whenever a catalogue changes.
	warned sync.Map
}

// Language gives the options with which to load a config that is to be compiled: its steps and its evaluator.
func Language() config.Options {
	options := config.Options{Eval: template.EvalSetting}
	for _, kind := range steps.Kinds() {
		options.Steps = append(options.Steps, kind.StepKind)
	}
	return options
}

// compiler builds a plan.
type compiler struct {
	*compile.Compiler
	plan *Plan
	// flows has those that are compiled, and openFlows names the ones that are being compiled, outermost first.
	flows     map[string]*compile.Flow
	openFlows []string
}

// Compile checks a config and compiles its schemas and expressions. The plan is usable only if no problem is an error.
func Compile(cfg *config.Config) (*Plan, node.Problems) {
	plan := &Plan{Config: cfg, startingState: map[*config.Pack]map[string]protocol.Raw{}}
	for _, pack := range append([]*config.Pack{nil}, cfg.Packs...) {
		plan.startingState[pack] = map[string]protocol.Raw{}
		for _, e := range cfg.Of(pack).State {
			plan.startingState[pack][e.Key] = cmp.Or(e.Value, &node.Node{Kind: node.Null}).JSON()
		}
	}
	c := &compiler{Compiler: compile.New(cfg, steps.Kinds()), plan: plan, flows: map[string]*compile.Flow{}}
	plan.backends, plan.notifications, c.Flow = c.Backends, c.Notifications, c.flow
	plan.broadcasts = c.Broadcasts
	c.Begin(nil, "server", cfg.Server.Name)
	c.checkValue("icons", cfg.Server.Icons, icons)
	c.Subject = ""
	if cfg.Recording > config.RecordingFormat { // its keys may mean something else
		c.Hint(cfg.At("recording"), fmt.Sprintf("this recording has format %d, and this release reads up to %d", cfg.Recording, config.RecordingFormat), "upgrade mcpproxy")
	}
	c.extensions()
	c.exposures()
	c.operations(c.declared())
	c.rules()
	c.addTaskTools()
	c.addReadMore()
	c.addSearchTools()
	c.unusedFlows()
	c.checkRouteCalls()
	c.linkReplays()
	c.CheckStateWaits()
	c.checkSignInStore()
	c.checkPacksStayInside()
	return plan, c.Problems
}

// linkReplays ties replay entries to the writes that they follow.
func (c *compiler) linkReplays() {
	if problems := c.Replays.Resolve(); !c.Config.Broken { // a broken route's entries are missing
		c.Problems = append(c.Problems, problems...)
	}
}

// checkPacksStayInside refuses a pack whose OpenAPI document refers to a file outside it. So far that has made only a
// warning, as any $ref does there that can't be followed.
func (c *compiler) checkPacksStayInside() {
	if c.Config.Broken || c.Problems.HasErrors() {
		return
	}
	for _, pack := range c.Config.Packs {
		if pack.Config.Constants.ReachedOutside() {
			c.Problems.Hintf(pack.Use.At("pack"), "move the file that its $ref names into the pack's folder",
				"pack %q refers to a file outside its folder%s", pack.Use.Source, pack.Use.Pack.Trail())
		}
	}
}

func (c *compiler) extensions() {
	for _, e := range c.Config.Extensions {
		if c.Config.Recording == 0 {
			c.Check(e.Pos, protocol.CheckExtensionID(e.Key))
		}
		settings := protocol.Raw("{}")
		switch {
		case e.Value == nil || e.Value.Kind == node.Null:
		case e.Value.Kind == node.Object || c.Config.Recording > 0:
			settings = e.Value.JSON()
		default:
			c.Hint(e.Value.Pos, fmt.Sprintf("the settings of extension %q must be a map", e.Key), "write {} for no settings")
		}
		c.plan.Extensions = append(c.plan.Extensions, protocol.Member{Name: e.Key, Value: settings})
	}
}

// Declares reports whether the config declares a notification.
func (p *Plan) Declares(notification string) bool {
	_, ok := p.notifications[notification]
	return ok
}

// Credentials gives all that must be masked of a config: its secrets, and the credentials that it holds or implies elsewhere.
func (p *Plan) Credentials() mask.Credentials {
	cfg := p.Config
	secrets := slices.Concat(p.backends.Credentials.Secrets, slices.Collect(maps.Values(cfg.Constants.Secrets)), []string{cfg.Admin.Token, cfg.Server.SecretKey})
	if cfg.Auth != nil {
		for _, e := range cfg.Auth.APIKeys {
			secrets = append(secrets, e.Value.Key)
		}
	}
	for _, e := range cfg.Triggers {
		if hook := e.Value.Webhook; hook != nil {
			secrets = append(secrets, hook.Secret())
		}
	}
	if cfg.Store != nil {
		secrets = append(secrets, cfg.Store.Address.Password, cfg.Store.Address.SentinelPassword)
	}
	return mask.Credentials{Secrets: secrets, Suspected: p.backends.Credentials.Suspected}
}

// LongestCall is how long a call may run, with its on_error steps but not its waits for answers.
func (p *Plan) LongestCall() time.Duration {
	longest := engine.DefaultTimeout
	for _, route := range p.Routes {
		longest = max(longest, route.Timeout)
	}
	for _, rule := range p.rules {
		longest = max(longest, rule.Decl.Timeout)
	}
	for _, b := range p.backends.All {
		longest = max(longest, b.Decl.Timeout)
	}
	// Each list of steps around a body has as long again.
	hooks := 0
	for _, rule := range p.rules {
		hooks += len(rule.Bodies())
	}
	own := 0
	for _, route := range p.Routes {
		own = max(own, len(route.own.Bodies()))
	}
	return longest*time.Duration(1+hooks+own) + engine.OnErrorTimeout
}

// Specs describes the upstreams that the plan needs, for package pool. Masker learns the tokens that they obtain by themselves.
func (p *Plan) Specs(services engine.Services, mocks Mocks) (specs []upstream.Spec) {
	if mocks.All() {
		return nil
	}
	wanted := map[string]bool{}
	for _, route := range p.Routes {
		if route = route.withMocks(mocks); route == nil {
			continue
		}
		for _, to := range route.body.Targets {
			wanted[to.Upstream] = wanted[to.Upstream] || to.Kind != protocol.Method && to.Kind != protocol.Notification
		}
	}
	env := engine.Env{Config: p.Config, Services: services}
	env.Clock, env.Logger = engine.RealClock{}, zap.NewNop()
	if env.Store != nil {
		env.Spaces = engine.OpenSpaces(env.Store, &p.Config.Server.Limits)
	}
	for _, b := range p.backends.All {
		specs = append(specs, b.Specs(env, b.Decl.Type == "mcp" && (b.Decl.Expose != nil || wanted[b.Name]))...)
	}
	return specs
}

// Callable gives the config's own routes that do something. A method stands for the tool that is made from it.
func (p *Plan) Callable() (callable []*Route) {
	for _, route := range p.Routes {
		if route.ExposedBy == "" && route.pack == nil && route.method == "" && (route.Kind != protocol.Notification || route.Decl.Acts() || route.Decl.Mock != nil) {
			callable = append(callable, route)
		}
	}
	return callable
}

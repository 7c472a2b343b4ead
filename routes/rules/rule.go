// Package rules says which of a config's rules reach a route, and what they come to for it.
package rules

import (
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/template"
)

// Rule is a compiled rule, or the like keys of one route.
type Rule struct {
	Decl *config.Rule
	// Label names it for people, and Hash changes when what it does does.
	Label, Hash string

	guard *policy.Guard
	fixed []pin
	// confirm, before, after and faults are nil if they were not written.
	confirm               *confirmation
	before, after, faults *compile.Body
}

// pin is one entry of a rule's fixed.
type pin struct {
	name    string
	written *node.Node
	value   *template.Template
	rule    *Rule
}

// Set is the rules of a config, in the order written.
type Set []*Rule

// Declare gives the rules of a config. They can be matched at once, but must be compiled before they are applied.
func Declare(cfg *config.Config) (all Set) {
	for _, decl := range cfg.Rules {
		if decl != nil && decl.Node != nil && !decl.Broken {
			at := decl.Pos()
			all = append(all, &Rule{Decl: decl, Label: fmt.Sprintf("%s:%d", at.File, max(at.Line, 1))})
		}
	}
	return all
}

// Own compiles the keys that a route shares with rules. It gives nil if the route has none.
func Own(c *compile.Compiler, route *compile.Route) *Rule {
	hooks := route.Decl.Hooks
	if hooks.Fixed == nil && hooks.Confirm == nil && hooks.Before == nil && hooks.After == nil {
		return nil
	}
	r := &Rule{Decl: &config.Rule{Origin: route.Decl.Origin, Hooks: hooks}}
	r.compileHooks(c, route)
	if r.confirm != nil && !route.Kind.CanAsk() && route.Decl.AsTool == "" {
		c.Hint(route.Decl.KeyAt("confirm"), fmt.Sprintf("a %s can't ask, so confirm would refuse every call", route.Kind), "make it a tool, or add as_tool")
	}
	return r
}

// Compile compiles a rule's settings, and adds the scopes that its allow names. AddFaults gives a block the step for its faults.
func (r *Rule) Compile(c *compile.Compiler, scopes *policy.Scopes, addFaults func(*compile.Block, *config.Faults)) {
	r.guard = policy.CompileGuard(c.Templates, r.Decl.Allow, scopes)
	anyRoute := &compile.Route{Kind: protocol.Flow, Decl: &config.Route{}}
	r.compileHooks(c, anyRoute)
	if r.Decl.Faults != nil {
		b := c.NewBlock(anyRoute)
		addFaults(b, r.Decl.Faults)
		r.faults = b.End(nil)
	}
	// What chooses the routes is left out, so that widening a rule changes nothing for those that it had.
	// So are faults, which change no result.
	settings := *r.Decl.Node
	settings.Fields = slices.DeleteFunc(slices.Clone(settings.Fields), func(f node.Field) bool { return f.Key == "match" || f.Key == "except" || f.Key == "faults" })
	if len(settings.Fields) > 0 {
		r.Hash = c.Templates.Hash(&settings, r.Dependencies()...)
	}
}

// OnlyFaults reports whether a compiled rule sets nothing else.
func (r *Rule) OnlyFaults() bool { return r.faults != nil && r.Hash == "" }

// WithFaults gives the rules that have faults.
func (all Set) WithFaults() Set {
	return slices.DeleteFunc(slices.Clone(all), func(r *Rule) bool { return r.faults == nil })
}

func (r *Rule) compileHooks(c *compile.Compiler, route *compile.Route) {
	names := c.Templates.CallerNames(&template.Reads{})
	names.Hide("params", "a fixed value can't read params, which the caller chooses")
	for _, e := range r.Decl.Fixed {
		r.fixed = append(r.fixed, pin{e.Key, e.Value, names.Compile(e.Value), r})
	}
	block := func() *compile.Block {
		b := c.NewBlock(route)
		b.Bind("route", template.ClosedShape("name", "kind"))
		return b
	}
	r.confirm = compileConfirm(block(), r.Decl.Confirm)
	if r.Decl.Before != nil {
		b := block()
		b.Hide("result", "there is no result yet: only after steps see it")
		r.before = b.Hook(r.Decl.Before)
	}
	if r.Decl.After != nil {
		b := block()
		b.Bind("result", nil)
		b.AfterBody = true
		r.after = b.Hook(r.Decl.After)
	}
}

// Bodies gives the rule's before and after steps. A nil rule has none.
func (r *Rule) Bodies() []*compile.Body {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc([]*compile.Body{r.before, r.after}, func(body *compile.Body) bool { return body == nil })
}

// Dependencies gives what a hash must cover beside the rule's text.
func (r *Rule) Dependencies() (parts [][]byte) {
	for _, body := range r.Bodies() {
		parts = append(parts, body.Dependencies()...)
	}
	return parts
}

// Guards reports whether the rule can refuse a call or restrict it. A nil one does not.
func (r *Rule) Guards() bool {
	return r != nil && (r.Decl.Allow != nil || r.Decl.Fixed != nil || r.Decl.Confirm != nil && r.Decl.Confirm.Text != "false" || r.Decl.Before != nil)
}

// Asks reports whether the rule may put a question to the user.
func (r *Rule) Asks() bool { return r.confirm != nil || r.before != nil && r.before.Asks }

// Of gives the rules that a pack, or one that it uses, has. Those of nil are all.
func (all Set) Of(pack *config.Pack) Set {
	return slices.DeleteFunc(slices.Clone(all), func(r *Rule) bool { return !pack.Holds(r.Decl.Pack) })
}

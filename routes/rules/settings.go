package rules

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/result"
	"mcpproxy/routes/template"
)

// Settings is what the rules that reach a route come to, with the route's own keys. The zero value changes nothing.
type Settings struct {
	// Rules leaves out the route's own keys.
	Rules Set
	Guard *policy.Guard
	// Limits has each different rate limit once.
	Limits []*config.RateLimit
	// Timeout and Cache are those of the last rule that has one, or zero.
	Timeout, Cache time.Duration
	// Task is that of the last rule that has one, or nil.
	Task *config.Task
	// SizeControls has each of its keys from the last rule that gives it.
	SizeControls config.SizeControls
	// Pins is nil if nothing is fixed, and Conflict is set if something is fixed to two values.
	Pins     *policy.Pins
	Conflict *node.Problem

	own      *Rule
	confirms []*confirmation
}

// Merge gives the settings for a route. Own may be nil.
func Merge(matched Set, own *Rule, route *Subject) *Settings {
	s := &Settings{Rules: matched, own: own}
	var pins []pin
	for _, r := range s.all() {
		s.Guard = s.Guard.And(r.guard)
		s.Timeout, s.Cache = cmp.Or(r.Decl.Timeout, s.Timeout), cmp.Or(r.Decl.Cache, s.Cache)
		s.Task = cmp.Or(r.Decl.Task, s.Task)
		if limit := r.Decl.RateLimit; limit != nil && !slices.ContainsFunc(s.Limits, func(other *config.RateLimit) bool { return other.Requests == limit.Requests && other.Per == limit.Per }) {
			s.Limits = append(s.Limits, limit)
		}
		if r.confirm != nil {
			s.confirms = append(s.confirms, r.confirm)
		}
		for _, p := range r.fixed {
			switch i := slices.IndexFunc(pins, func(other pin) bool { return other.name == p.name }); {
			case !route.OpenParams && !slices.Contains(route.Params, p.name):
			case i < 0:
				pins = append(pins, p)
			case !p.same(pins[i]):
				s.Conflict = &node.Problem{
					Pos: p.written.Pos, Hint: "give both one value, or keep one rule from this route with except",
					Message: fmt.Sprintf("%s is fixed here, and to another value at %s", p.name, pins[i].written.Pos),
				}
			}
		}
	}
	for _, r := range matched {
		s.SizeControls = s.SizeControls.OverriddenBy(r.Decl.SizeControls, r.Decl.Origin)
	}
	s.Pins = joinPins(pins, route)
	return s
}

func (s *Settings) all() Set {
	if s.own == nil {
		return s.Rules
	}
	return append(slices.Clip(s.Rules), s.own)
}

func (p pin) same(other pin) bool {
	a, knownA := p.value.Constant()
	b, knownB := other.value.Constant()
	if knownA && knownB {
		return reflect.DeepEqual(a, b)
	}
	return p.rule.Decl.Pack == other.rule.Decl.Pack && protocol.Equal(p.written.JSON(), other.written.JSON())
}

func joinPins(pins []pin, route *Subject) *policy.Pins {
	if len(pins) == 0 {
		return nil
	}
	joined, names, values := &policy.Pins{URI: route.Template}, []string{}, []*expr.Template{}
	for _, p := range pins {
		names, values = append(names, p.name), append(values, p.value.Template)
		joined.Reads.NoteTemplate(p.value.Template)
		if route.Params != nil && !slices.Contains(route.Params, p.name) {
			joined.IfSent = append(joined.IfSent, p.name)
		}
	}
	joined.Values = &template.Template{Template: expr.Object(names, values), Pos: pins[0].value.Pos}
	return joined
}

// Pinned names the params that are fixed.
func (s *Settings) Pinned() []string {
	if s.Pins == nil {
		return nil
	}
	return s.Pins.Values.Keys()
}

// Hash changes when what the rules do does.
func (s *Settings) Hash() (hash string) {
	for _, r := range s.Rules {
		hash += r.Hash
	}
	return hash
}

// Bodies gives all the steps that run around the route's body.
func (s *Settings) Bodies() (all []*compile.Body) {
	for _, r := range s.all() {
		all = append(all, r.Bodies()...)
	}
	return all
}

// FaultHooks binds the faults of the rules to a route.
func (s *Settings) FaultHooks(route *engine.Callee, format result.Format) (hooks []*policy.Hook) {
	for _, r := range s.Rules.WithFaults() {
		hooks = append(hooks, policy.NewHook(&r.faults.Program, route, format))
	}
	return hooks
}

// Confirms reports whether the user may be asked first.
func (s *Settings) Confirms() bool { return len(s.confirms) > 0 }

// Needs gives the questions that are certain to be asked ahead of the body.
func (s *Settings) Needs() (questions []protocol.Question) {
	for _, body := range s.Bodies() {
		questions = append(questions, body.Needs...)
	}
	if i := slices.IndexFunc(s.confirms, (*confirmation).certain); i >= 0 {
		questions = append(questions, s.confirms[i].question.Needs...)
	}
	return questions
}

// Responds reports whether steps before the body, and steps after it, may give a result in its place.
func (s *Settings) Responds() (before, after bool) {
	for _, r := range s.all() {
		before, after = before || r.before != nil && r.before.Responds, after || r.after != nil && r.after.Responds
	}
	return before, after
}

// Hooks binds the steps around the body to a route, in the order in which they run. The route's own come after the
// confirmation, since the rules that ask for that go by what those steps send. Name gives the value of route.name.
func (s *Settings) Hooks(route *engine.Callee, format result.Format, name func(*engine.Invocation) string) (before, after []*policy.Hook) {
	locals := func(_ context.Context, inv *engine.Invocation) (map[string]any, error) {
		return map[string]any{"route": map[string]any{"name": name(inv), "kind": string(route.Kind)}}, nil
	}
	unchecked := format
	unchecked.Schema = nil
	add := func(r *Rule) {
		if r.before != nil {
			hook := policy.NewHook(&r.before.Program, route, format)
			hook.Locals, before = locals, append(before, hook)
		}
		if r.after != nil {
			hook := policy.NewHook(&r.after.Program, route, unchecked)
			hook.Locals, after = locals, slices.Insert(after, 0, hook)
			hook.Explain = func(name, message string) string {
				return name + " was carried out, but a step after it failed: " + message
			}
		}
	}
	for _, r := range s.Rules {
		add(r)
	}
	if s.Confirms() {
		before = append(before, confirmHook(s.confirms, route, format, locals))
	}
	if s.own != nil {
		add(s.own)
	}
	return before, after
}

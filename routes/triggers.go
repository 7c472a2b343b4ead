package routes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/template"
)

// dedupe is a webhook's compiled dedupe key. The zero value stands for none.
type dedupe struct {
	id    *template.Template
	reads *template.Reads
}

// triggers compiles the config's triggers, and adds them to the plan.
func (c *compiler) triggers() {
	for _, e := range c.Config.Triggers {
		route := c.add(compile.Route{Kind: protocol.Trigger, Name: e.Key, Decl: e.Value.Route()}, e.Pos)
		written := e.Value.Dedupe
		if written == nil {
			continue
		}
		if written.Kind == node.String && !strings.Contains(written.Text, node.Marker) { // bare, as a condition may be
			written = node.Of("${{ "+written.Text+" }}", written.Pos)
		}
		b, problems := c.NewBlock(&route.Route), len(c.Problems)
		route.dedupe = dedupe{b.Compile(written), b.Reads}
		if len(c.Problems) == problems && !b.Reads.Params && !b.Reads.Request {
			c.Hint(written.Pos, "dedupe reads nothing of the delivery, so it can't tell one from another", "read params or request.headers, as in dedupe: params.id")
		}
	}
}

// checkTriggerRules reports the guards that were written for clients, and would refuse every run of a trigger.
// To pass over them would let the trigger do in silence what they forbid.
func (c *compiler) checkTriggerRules(route *Route) {
	const leaveOut = "keep the rule from triggers with except: {kind: trigger}, or name the other kinds in its match"
	for _, rule := range route.settings.Rules {
		decl := rule.Decl
		named := decl.Match != nil && (slices.Contains(decl.Match.Kind, string(protocol.Trigger)) || slices.Contains(decl.Match.Name, route.Name))
		if rule.Asks() {
			c.Hint(decl.Pos(), "this rule asks the user first, and a trigger has no user", leaveOut)
		} else if decl.Allow != nil && !named && !strings.Contains(decl.Allow.Text, config.TriggerCallerPrefix) {
			c.Hint(decl.KeyAt("allow"), "this rule's allow reaches it, and a trigger has no scopes or claims",
				fmt.Sprintf("%s; or admit it with || caller.id == %q", leaveOut, config.TriggerCallerPrefix+route.Name))
		}
	}
}

// triggerLinks gives what a trigger has in its chain once its params have passed. Any other route has nothing.
func (rt *Route) triggerLinks() []policy.Middleware {
	switch {
	case rt.Kind != protocol.Trigger:
		return nil
	case rt.Decl.Trigger.Webhook == nil:
		return []policy.Middleware{policy.Exclusive(rt.storedName())}
	}
	return []policy.Middleware{policy.Accepted, policy.Dedupe(rt.storedName(), rt.dedupe.id, rt.dedupe.reads)}
}

// usesTriggerSpace reports whether the route is a timer, or a webhook with dedupe.
func (rt *Route) usesTriggerSpace() bool {
	return rt.Kind == protocol.Trigger && (rt.Decl.Trigger.Webhook == nil || rt.dedupe.id != nil)
}

// FindTrigger gives the trigger that is served under a name, or nil.
func (t *Table) FindTrigger(name string) *Route { return t.index.find(protocol.Trigger, name) }

// RunTrigger runs a trigger as its own caller, with the params, headers and peer of a request. Whoever calls it has
// checked the sender. The result's Value is a protocol.Raw, and secrets are masked in all that it gives.
func (t *Table) RunTrigger(ctx context.Context, name string, req *Request) (Result, *protocol.Error) {
	req.Method, req.Caller, req.Client = string(protocol.Trigger), Caller{ID: config.TriggerCallerPrefix + name}, protocol.Client{}
	if budget.From(ctx) == nil { // as for a timer, which no request starts
		memory := t.env.Memory.Open(req.Caller.ID)
		defer memory.Close()
		ctx = budget.With(ctx, memory)
	}
	route := t.FindTrigger(name)
	var refusal *protocol.Error
	if route == nil {
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Unknown trigger: %.200s", name)
	}
	result, problem := t.invokeObserved(ctx, route, req, name, engine.Input{Fields: req.Params}, refusal)
	filter := t.env.Outbound(result.Invocation)
	return engine.RedactResult(filter, result), engine.RedactError(filter, problem)
}

// ClaimTick reports true to just one of the processes that share the store, for each tick of a timer.
func (t *Table) ClaimTick(ctx context.Context, timer *Route, tick time.Time) (bool, error) {
	// The latest tick is kept for longer than the clocks of two replicas should differ.
	const kept = time.Hour
	space, key := t.env.TriggerSpace(timer.Mocked), store.Key{Group: timer.storedName(), Name: "tick"}
	for {
		old, err := space.Get(ctx, key)
		if latest, _ := strconv.ParseInt(string(old), 10, 64); err != nil || latest >= tick.UnixMilli() {
			return false, err
		}
		if won, err := space.Swap(ctx, key, old, strconv.AppendInt(nil, tick.UnixMilli(), 10), kept); won || err != nil {
			return won, err
		}
	}
}

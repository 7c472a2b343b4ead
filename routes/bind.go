package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/stubs"
)

// bind gives the route ready to serve, with no rules.
func (rt *Route) bind() *Route { return rt.bindWith(nil, nil, false) }

// bindWith gives the route ready to serve, behind a chain of just the middleware that it needs. Settings and subject
// are both nil for a route that nothing reaches. LiveFaults is as in Deps.
func (rt Route) bindWith(settings *rules.Settings, subject *rules.Subject, liveFaults bool) *Route {
	settings = cmp.Or(settings, &rules.Settings{})
	decl, format := cmp.Or(rt.Decl, &config.Route{}), rt.Format(rt.Kind)
	rt.settings, rt.described, rt.variants, rt.allow = settings, subject, new(sync.Map), rt.guard.And(settings.Guard)
	callee := &engine.Callee{
		Kind: rt.Kind, Name: rt.Name, Hash: rt.hash + settings.Hash(), Timeout: rt.timeout(), Mocked: rt.Mocked, Templated: rt.IsTemplate(), Format: format.Of,
	}
	bodies := append(settings.Bodies(), rt.body)
	rt.callsUpstream = rt.ExposedBy != "" || slices.ContainsFunc(bodies, func(body *compile.Body) bool { return len(body.Backends) > 0 || body.CallsRoutes })
	callee.Sandboxed = rt.Mocked || rt.recorded && !rt.callsUpstream
	callee.MaxResult = int(rt.sizeControls().MaxResult)
	callee.StepsHash = sync.OnceValue(rt.stepsHash)
	if rt.Kind == protocol.Method {
		callee.Tool = decl.AsTool
	}
	task, taskAtStart := rt.task()
	ttl := decl.Cache
	if ttl == 0 && task == nil && settings.Cache > 0 && subject.ReadOnly && rt.whyNoCache() == "" && rt.Kind != protocol.Notification && rt.Kind != protocol.Trigger {
		ttl = settings.Cache
	}
	if task == nil && rt.adoptsTasks && !rt.Mocked {
		task = adoptedTask()
		callee.AdoptedTimeout = cmp.Or(settings.Timeout, task.TTL)
	}
	run := rt.run(ttl)
	var sandboxFaults policy.Middleware
	if callee.Sandboxed && rt.takesStubs() {
		run, sandboxFaults = stubs.Answer(run, sync.OnceValue(rt.ParamsOrListed)), stubs.Faults(callee, format)
	}
	if taskAtStart {
		run = policy.StartTask(run)
	}
	if rt.Mocked {
		ttl = 0
	}
	before, after := settings.Hooks(callee, format, rt.nameFor)
	var faults []*policy.Hook
	if callee.Sandboxed || liveFaults {
		faults = settings.FaultHooks(callee, format)
	}
	links := []policy.Middleware{
		noteCallerHeaders(bodies),
		policy.Sandbox(callee.Sandboxed),
		policy.Allow(rt.allow),
		policy.RequiresTasks(task),
		policy.Requires(decl.Requires, slices.Concat(settings.Needs(), rt.body.Needs)),
		policy.RateLimit(decl.RateLimit, rt.storedName()),
	}
	for _, limit := range settings.Limits {
		links = append(links, policy.RateLimit(limit, fmt.Sprint(rt.storedName(), ":", limit.Requests)))
	}
	links = append(links, policy.LargeParams(rt.Params, settings.Pins), policy.Fixed(settings.Pins))
	read := rt.body.Reads.Parts.Field("params")
	if before != nil || after != nil || faults != nil || rt.dedupe.id != nil {
		read = protocol.SelectAll
	}
	links = append(links, policy.Params(rt.Params, read), policy.Faults(faults), sandboxFaults)
	links = append(links, rt.triggerLinks()...)
	admitted := policy.Chain(run, policy.Pick(rt.picked(), rt.valueFormat()), policy.After(after, format), policy.Before(before), policy.Cache(ttl, rt.body))
	rt.endpoint = &engine.Endpoint{
		Callee: callee, Value: format.Value, Allow: rt.allow.Check,
		Serve:    policy.Chain(admitted, append(links, policy.Resume(rt.Kind), policy.Task(task))...),
		Continue: policy.Chain(admitted, policy.Sandbox(callee.Sandboxed)),
	}
	return &rt
}

// run gives the end of the route's chain. A client may keep a constant result for ttl.
func (rt *Route) run(ttl time.Duration) engine.Handler {
	if rt.helper != nil {
		return rt.helper
	}
	if constant, ok := rt.body.Constant[rt.Kind]; ok {
		constant.TTL = ttl
		return func(context.Context, *engine.Invocation) (Result, error) { return constant, nil }
	}
	program := &rt.body.Program
	return func(ctx context.Context, inv *engine.Invocation) (Result, error) {
		return engine.Run(ctx, program, inv)
	}
}

// timeout is the route's own, or else that of its rules, or else its default.
func (rt *Route) timeout() time.Duration {
	if rt.Decl != nil && rt.Decl.Has("timeout") {
		return rt.Timeout
	}
	if task, _ := rt.task(); task != nil {
		return cmp.Or(rt.settings.Timeout, max(engine.TaskTimeout, rt.Timeout))
	}
	return cmp.Or(rt.settings.Timeout, rt.Timeout)
}

// whyNoCache says what about the route's body keeps its results from being remembered, or gives "".
func (rt *Route) whyNoCache() string {
	switch {
	case rt.body.Asks:
		return "asks"
	case rt.body.Writes:
		return "writes"
	case rt.body.CallsRoutes:
		return "calls another route"
	}
	return ""
}

// nameFor gives the value of route.name: a route that goes by pattern has only the name that was asked for.
func (rt *Route) nameFor(inv *engine.Invocation) string {
	if rt.IsTemplate() {
		return rt.Name
	}
	return inv.Name
}

// storedName names the route in the store, as for its rate limit. A method and its tool are one route.
func (rt *Route) storedName() string {
	name := string(rt.Kind) + ":" + rt.Name
	if rt.method != "" {
		name = string(protocol.Method) + ":" + rt.method
	}
	if rt.Mocked {
		return "mock:" + name
	}
	return name
}

// noteCallerHeaders tells an observer that keeps a call which of the caller's headers go to upstreams.
func noteCallerHeaders(bodies []*compile.Body) policy.Middleware {
	var readers []*backend.Backend
	for _, body := range bodies {
		readers = append(readers, slices.DeleteFunc(slices.Clone(body.Backends), func(b *backend.Backend) bool { return !b.Reads.Request })...)
	}
	if len(readers) == 0 {
		return nil
	}
	return func(next engine.Handler) engine.Handler {
		return func(ctx context.Context, inv *engine.Invocation) (Result, error) {
			for i := 0; inv.Captured && i < len(readers); i++ {
				readers[i].NoteCallerHeaders(inv)
			}
			return next(ctx, inv)
		}
	}
}

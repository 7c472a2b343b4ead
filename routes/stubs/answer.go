// Package stubs checks the stubs and faults of a sandbox against the routes, and puts them ahead of a route's body.
package stubs

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/replay"
)

// Answer gives a route's body with the stubs of the call's sandbox ahead of it. Params gives the route's defaults, or nil.
func Answer(body engine.Handler, params func() *schema.Schema) engine.Handler {
	return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
		if inv.Sandbox == nil || hasBegun(inv.Resumed) {
			return body(ctx, inv)
		}
		index, miss, err := choose(ctx, inv, params())
		switch {
		case err != nil:
			return engine.Result{}, err
		case index >= 0:
			inv.Stub.CompareAndSwap(nil, &index)
			return play(ctx, inv, index)
		case miss == nil:
			return body(ctx, inv)
		}
		inv.StubMiss.CompareAndSwap(nil, miss)
		got, err := body(ctx, inv)
		return got, withMiss(err, miss)
	}
}

// hasBegun reports whether a state, which may be nil, is that of a body which has run some steps.
func hasBegun(state *engine.State) bool {
	return state != nil && (len(state.Path) > 0 || state.Failure != nil || state.Cancelling)
}

// choose gives the index of the stub that answers a call, and counts the hit. Otherwise it gives -1, with the nearest
// stub if the route has any.
func choose(ctx context.Context, inv *engine.Invocation, defaults *schema.Schema) (int, *engine.StubMiss, error) {
	var indexes []int
	var patterns []replay.Pattern
	for i, stub := range inv.Sandbox.Setup.Stubs {
		if (stub.Route == inv.Callee.Name || stub.Route == inv.Name) && (stub.Kind == "" || stub.Kind == string(inv.Callee.Kind)) {
			indexes, patterns = append(indexes, i), append(patterns, replay.Pattern{Params: inv.Sandbox.Setup.Wanted[i], Partial: stub.Params == nil})
		}
	}
	if indexes == nil {
		return -1, nil, nil
	}
	params, err := replay.Params(ctx, inv)
	if err != nil {
		return -1, nil, err
	}
	if inv.Callee.Kind == protocol.Resource { // as the journal has them, also for one that is no template
		params = map[string]any{"uri": inv.Name}
	}
	matcher := replay.NewMatcher(patterns, defaults)
	for _, i := range matcher.Match(params) {
		if answers, err := inv.Sandbox.Hit(ctx, indexes[i]); err != nil {
			return -1, nil, inv.StoreFailed(err)
		} else if answers {
			return indexes[i], nil, nil
		}
	}
	nearest := matcher.Nearest(params)
	index := indexes[nearest.Index]
	if len(nearest.Differences) == 0 {
		return -1, &engine.StubMiss{Index: index, Message: fmt.Sprintf("stubs[%d] fits, but has used up its times: %d", index, inv.Sandbox.Setup.Stubs[index].Times)}, nil
	}
	return -1, &engine.StubMiss{Index: index, Message: fmt.Sprintf("stubs[%d] is the nearest: %s", index, nearest.Text("should be"))}, nil
}

// withMiss adds the nearest stub to the error of a body that had no answer for the call either.
func withMiss(err error, miss *engine.StubMiss) error {
	failure, ok := errors.AsType[*engine.Failure](err)
	if !ok || !failure.Unmatched {
		return err
	}
	explained, public := *failure, *failure.Public
	public.Message += ". No stub answered either; " + miss.Message
	explained.Public = &public
	return &explained
}

// play answers with a stub. It runs as a step, so that its notifications and its result go the way of any other.
func play(ctx context.Context, inv *engine.Invocation, index int) (engine.Result, error) {
	stub := inv.Sandbox.Setup.Stubs[index]
	step := &engine.Step{Info: &engine.StepInfo{Action: "stub"}, Do: func(r *engine.Runner) (any, error) {
		if err := replyOf(stub).Notify(r); err != nil {
			return nil, err
		}
		return nil, ending(stub)
	}}
	got, err := engine.Run(ctx, &engine.Program{Steps: []*engine.Step{step}}, inv)
	if _, known := errors.AsType[*engine.Failure](err); err == nil || known || ctx.Err() != nil || errors.Is(err, engine.ErrCallerLeft) {
		return got, err
	}
	return got, engine.Failf(protocol.CodeInternal, "stubs[%d] of sandbox %q no longer fits %.200s, whose config has changed: %v", index, inv.Sandbox.Name, inv.Name, err)
}

// replyOf gives the part of a stub that a replay entry has too.
func replyOf(stub *config.Stub) *replay.Reply {
	return replay.ReplyOf(&config.Recorded{Notify: stub.Notify, Result: stub.Result, Error: stub.Error})
}

// ending gives what ends a run with a stub's answer.
func ending(stub *config.Stub) error {
	switch {
	case stub.Respond != nil:
		raw := protocol.Raw(stub.Respond.JSON())
		if text, ok := protocol.Unquote(raw); ok {
			return &engine.Return{Value: text, HasValue: true}
		}
		return &engine.Return{Value: raw, HasValue: true}
	case stub.Fail != nil:
		public := errorOf(stub.Fail)
		public.Code = cmp.Or(public.Code, protocol.CodeFailed)
		return &engine.Failure{Public: public, ToolError: true, Deliberate: true}
	}
	return replyOf(stub).Ending()
}

// errorOf gives the error that a checked fail spells out, with the code 0 if it has none. For nil it gives nil.
func errorOf(decl *config.FailStep) *protocol.Error {
	if decl == nil {
		return nil
	}
	code, _ := decl.Code.Value().(int)
	return &protocol.Error{Code: code, Message: decl.Message.Text, Data: decl.Data.JSON()}
}

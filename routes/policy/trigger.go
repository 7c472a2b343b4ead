package policy

import (
	"context"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/lease"
	"mcpproxy/routes/template"
)

const (
	// dedupeWindow is how long a delivery is remembered.
	dedupeWindow = 24 * time.Hour
	// dedupePoll is how often a delivery looks whether an equal one has ended.
	dedupePoll = 100 * time.Millisecond
	// maxKeptResult bounds what is remembered of a delivery's result. The repeats of a larger one get {}.
	maxKeptResult = 4 << 10
)

// Accepted notes that a trigger's params have passed, so that a later failure is not put down to its sender.
func Accepted(next Handler) Handler {
	return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
		inv.Accepted = true
		return next(ctx, inv)
	}
}

// Exclusive refuses a run while another of the same name has not ended, in any process. The name is part of the stored format.
func Exclusive(name string) Middleware {
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			release, err := lease.Acquire(ctx, inv.TriggerState(), store.Key{Group: name, Name: "running"})
			if err != nil {
				return engine.Result{}, inv.StoreFailed(err)
			}
			if release == nil {
				return engine.Result{}, engine.Failf(protocol.CodeUnavailable, "%s was not run, since its last run has not ended", inv.Name)
			}
			defer release()
			return next(ctx, inv)
		}
	}
}

// Dedupe runs once the deliveries for which an expression is equal. The others wait for that one, and end as it did;
// after a failure that is safe to try again, the next one runs. The name is part of the stored format.
func Dedupe(name string, id *template.Template, reads *template.Reads) Middleware {
	if id == nil {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			v, err := inv.Evaluate(ctx, id, reads)
			if err != nil {
				return engine.Result{}, err
			}
			if v == nil || v == "" { // or else all such deliveries would count as one
				inv.Logger.Warn("dedupe has no value for a delivery, so it runs even if it is a repeat", inv.LogName())
				return next(ctx, inv)
			}
			raw, err := protocol.Marshal(v)
			if err != nil {
				return engine.Result{}, err
			}
			group := name + ":" + template.Digest(raw)
			release, err := awaitTurn(ctx, inv, store.Key{Group: group, Name: "running"})
			if err != nil {
				return engine.Result{}, err
			}
			defer release()
			return runOnce(ctx, inv, store.Key{Group: group, Name: "outcome", Owner: inv.Caller.ID}, next)
		}
	}
}

// awaitTurn waits for a lease, for as long as the route may run.
func awaitTurn(ctx context.Context, inv *engine.Invocation, key store.Key) (release func(), err error) {
	waiting, cancel := inv.Clock.WithTimeout(ctx, inv.Timeout)
	defer cancel()
	for {
		if release, err = lease.Acquire(ctx, inv.TriggerState(), key); err != nil {
			return nil, inv.StoreFailed(err)
		} else if release != nil {
			return release, nil
		}
		if inv.Clock.Sleep(waiting, dedupePoll) != nil {
			return nil, engine.Failf(protocol.CodeUnavailable, "An equal delivery to %s is still running; try again later", inv.Name)
		}
	}
}

// runOnce gives the outcome that is stored under a key, or else runs the delivery and stores that.
func runOnce(ctx context.Context, inv *engine.Invocation, key store.Key, next Handler) (engine.Result, error) {
	stored, err := inv.TriggerState().Get(ctx, key)
	if err != nil {
		return engine.Result{}, inv.StoreFailed(err)
	}
	if stored != nil {
		outcome, err := protocol.ParseObject(stored)
		if outcome.True("failed") {
			inv.Unrepeatable.Store(true)
			return engine.Result{}, engine.Failf(protocol.CodeFailed, "An equal delivery to %s failed after a request that can't be repeated, so this one was not run", inv.Name)
		}
		return engine.ValueResult(outcome.Get("value")), err
	}
	got, err := next(ctx, inv)
	if err != nil && !inv.Unrepeatable.Load() {
		return got, err
	}
	outcome := protocol.Object{}.With("failed", protocol.Raw("true"))
	if err == nil {
		value, _ := got.Value.(protocol.Raw)
		if value == nil || len(value) > maxKeptResult {
			value = protocol.Raw("{}")
		}
		outcome = protocol.Object{}.With("value", inv.Outbound(inv).JSON(value))
	}
	if err := inv.TriggerState().Set(context.WithoutCancel(ctx), key, outcome.Raw(), dedupeWindow); err != nil {
		inv.Logger.Warn("a delivery could not be remembered, so an equal one would run again", inv.LogName(), zap.Error(err))
	}
	return got, err
}

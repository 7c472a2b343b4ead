package tasks

import (
	"context"
	"errors"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// cancelWait is how long a cancel waits for the task to end.
const cancelWait = replyWait + engine.OnCancelTimeout + time.Second

// maxIDBytes is far more than any id has.
const maxIDBytes = 128

// find gives a caller's task, if its tool still allows the caller.
func find(ctx context.Context, env *engine.Env, req *engine.Request, id string) (*record, *protocol.Error) {
	all := recordsOf(env)
	if len(id) > maxIDBytes {
		return nil, unknownTask(id)
	}
	rec, err := all.get(ctx, keyOf(req.Caller, id))
	if err == nil && all.expired(rec) {
		err = errUnknown
	}
	if err != nil {
		return nil, problemOf(ctx, env, id, err)
	}
	// With its tool gone, no rule is left to check. The task is still the caller's own, and says that it has failed.
	if tool := env.Routes.Find(protocol.Tool, rec.Tool); tool != nil {
		return rec, tool.Allow(ctx, env, req, rec.Tool)
	}
	return rec, nil
}

func unknownTask(id string) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidParams, "Unknown task: %.128s. It may have expired", id)
}

// problemOf gives what a caller is told of an error about its task, which may be nil.
func problemOf(ctx context.Context, env *engine.Env, id string, err error) *protocol.Error {
	if noMemory, ok := errors.AsType[*budget.Error](err); ok {
		return noMemory.Public()
	}
	switch refusal := recordsOf(env).refusal(err); {
	case err == nil:
		return nil
	case errors.Is(err, errUnknown):
		return unknownTask(id)
	case refusal != nil:
		return refusal.Public
	}
	return store.ClientError(ctx, env.Logger, err)
}

var errEnded = errors.New("the task has ended")

// updateAndSignal changes a task that has not ended, and has its worker read it again.
func updateAndSignal(ctx context.Context, env *engine.Env, key store.Key, change func(*record)) error {
	rec, err := recordsOf(env).update(ctx, key, func(rec *record) error {
		if rec.ended() {
			return errEnded
		}
		change(rec)
		return nil
	})
	if errors.Is(err, errEnded) {
		return nil
	} else if err != nil {
		return err
	}
	return signalWorker(ctx, env, key, rec)
}

// cancelTask asks for a task to be cancelled, and gives it once it has ended, or as it stands after a short while.
func cancelTask(ctx context.Context, env *engine.Env, key store.Key) (*record, error) {
	if err := updateAndSignal(ctx, env, key, func(rec *record) { rec.Cancel = true }); err != nil {
		return nil, err
	}
	waiting, stop := env.Clock.WithTimeout(ctx, cancelWait)
	defer stop()
	return recordsOf(env).await(waiting, key, (*record).ended)
}

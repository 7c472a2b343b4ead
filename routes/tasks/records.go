package tasks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

const (
	// keptPastExpiry is how long the store keeps a task that has not ended by its ttl, so that it can still clean up.
	keptPastExpiry = time.Hour
	// storeRetry is how soon a store that has failed is tried again.
	storeRetry = 500 * time.Millisecond
	// maxMessageBytes bounds a status message.
	maxMessageBytes = 1000
	// spareBytes pads a task that has not ended, so that it can be cancelled, taken over or failed when the store has no room.
	spareBytes = 512
)

var (
	errUnknown  = errors.New("there is no such task")
	errTooLarge = errors.New("the task is too large")
)

// records is the tasks in the store. Each is in the group of its caller, so another caller's id finds nothing.
type records struct {
	space, values store.Space
	clock         engine.Clock
	limits        *config.Limits
}

func recordsOf(env *engine.Env) records {
	return records{env.Spaces.Tasks, env.Spaces.TaskValues, env.Clock, &env.Config.Server.Limits}
}

const callerGroup = "caller:"

func keyOf(caller engine.Caller, id string) store.Key {
	return store.Key{Group: callerGroup + caller.ID, Name: id, Owner: caller.ID}
}

// get gives a task, though it may have expired, or errUnknown.
func (s records) get(ctx context.Context, key store.Key) (*record, error) {
	rec, _, err := s.read(ctx, key)
	return rec, err
}

func (s records) read(ctx context.Context, key store.Key) (*record, []byte, error) {
	data, err := s.space.Get(ctx, key)
	if data == nil {
		return nil, nil, cmp.Or(err, errUnknown)
	}
	rec, err := parseRecord(data)
	return rec, data, err
}

func (s records) expired(rec *record) bool { return !s.clock.Now().Before(rec.Expires) }

// lifetime is how long the store is to keep a task from now.
func (s records) lifetime(rec *record) time.Duration {
	left := rec.Expires.Sub(s.clock.Now())
	if !rec.ended() {
		left += keptPastExpiry
	}
	return max(left, time.Second) // so that a call which waits for it sees how it ended
}

// write replaces the stored bytes of a task, which are nil for a new one, and reports false if they have changed.
func (s records) write(ctx context.Context, key store.Key, old []byte, rec *record) (bool, error) {
	rec.Updated = s.clock.Now()
	padding := spareBytes
	if rec.ended() {
		padding = 0
	}
	for {
		data, err := rec.bytes(padding)
		if err != nil {
			return false, err
		}
		written, err := s.space.Swap(ctx, key, old, data, s.lifetime(rec))
		grown := len(data) - len(old)
		if !errors.Is(err, store.ErrFull) || grown <= 0 || grown > padding {
			return written, err
		}
		padding -= grown
	}
}

// update changes a task atomically, unless change fails. It calls change again if another process came between.
func (s records) update(ctx context.Context, key store.Key, change func(*record) error) (*record, error) {
	for {
		rec, old, err := s.read(ctx, key)
		if err != nil {
			return nil, err
		}
		had, size := rec.Values, rec.size()
		if err := change(rec); err != nil {
			return rec, err
		}
		// One that is over a limit which has since been lowered can still be taken over and cancelled.
		if rec.size() > max(int(s.limits.TaskBytes), size) {
			return rec, errTooLarge
		}
		written, err := s.write(ctx, key, old, rec)
		if written {
			s.dropValues(ctx, key, slices.DeleteFunc(slices.Clone(had), func(name string) bool { return slices.Contains(rec.Values, name) }))
		}
		if written || err != nil {
			return rec, err
		}
	}
}

// updateWithRetries is update, tried again after each failure of the store until ctx ends. Change may fail only with
// errNotOurs, and may be given a record that it has changed already.
func (s records) updateWithRetries(ctx context.Context, key store.Key, change func(*record) error) (*record, error) {
	for {
		rec, err := s.update(ctx, key, change)
		if err == nil || errors.Is(err, errNotOurs) || errors.Is(err, errUnknown) || s.refusal(err) != nil {
			return rec, err
		}
		if err := s.clock.Sleep(ctx, storeRetry); err != nil {
			return nil, err
		}
	}
}

// dropValues deletes large values of a task. One that it can't delete expires with the task.
func (s records) dropValues(ctx context.Context, key store.Key, names []string) {
	for _, name := range names {
		_ = s.values.Delete(ctx, store.Key{Group: key.Group, Name: name})
	}
}

// await gives a task once it is ready, or as it stands when ctx ends. It outlasts a failure of the store.
func (s records) await(ctx context.Context, key store.Key, ready func(*record) bool) (*record, error) {
	for {
		asleep, wake := context.WithCancel(ctx)
		stop, watchErr := s.space.Watch(ctx, key, wake)
		rec, err := s.get(context.WithoutCancel(ctx), key)
		done := ctx.Err() != nil || errors.Is(err, errUnknown) || err == nil && ready(rec)
		switch {
		case done:
		case watchErr != nil || err != nil:
			_ = s.clock.Sleep(ctx, storeRetry) // the loop looks at the context
		default:
			_ = s.clock.Sleep(asleep, engine.Forever)
		}
		wake()
		if watchErr == nil {
			stop()
		}
		if done {
			return rec, err
		}
	}
}

// refusal gives the failure for a write that the limits do not allow, or nil for any other error.
func (s records) refusal(err error) *engine.Failure {
	switch {
	case errors.Is(err, errTooLarge):
		return engine.Failf(protocol.CodeInternal, "The task's values or result take more than %d bytes (server.limits.task_bytes)", s.limits.TaskBytes)
	case errors.Is(err, store.ErrFull):
		return engine.Failf(protocol.CodeUnavailable, "%s; task_bytes bounds them too, and ended ones count", store.ExplainFull(err, "tasks", "tasks"))
	}
	return nil
}

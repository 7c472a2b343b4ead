package tasks

import (
	"context"
	"strings"
	"sync"
	"time"

	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// The keys of the workers' space are part of the stored format:
//
//	alive           WORKER   exists while the worker holds its lease
//	fleet:FLEET     WORKER   "running" or "stopped", until another has taken over all of its tasks
//	tasks:WORKER    TASK     the group of the task's record
const (
	aliveGroup       = "alive"
	running, stopped = "running", "stopped"
)

const (
	// leaseTTL is how long a worker's lease outlasts its process.
	leaseTTL = 8 * time.Second
	// tick is how often a worker renews its lease, and looks for those that have lapsed.
	tick = 2 * time.Second
)

// entryOf is the key that says that a worker has a task. A write to it tells the worker to read the task again.
func entryOf(worker, id string) store.Key { return store.Key{Group: "tasks:" + worker, Name: id} }

// taskOfEntry gives the key of the task that a worker's entry stands for.
func taskOfEntry(e store.Entry) store.Key {
	return keyOf(engine.Caller{ID: strings.TrimPrefix(string(e.Value), callerGroup)}, e.Name)
}

// signalWorker tells a task's worker that its record has changed.
func signalWorker(ctx context.Context, env *engine.Env, key store.Key, rec *record) error {
	group := []byte(key.Group)
	_, err := env.Spaces.Workers.Swap(ctx, entryOf(rec.Worker, key.Name), group, group, recordsOf(env).lifetime(rec))
	return err
}

// lease says that a worker is alive. There is one for all of its tasks, so that those which wait cost nothing.
type lease struct {
	worker, fleet string
	clock         engine.Clock

	mu sync.Mutex // guards the rest, and is held through a renewal
	// space is nil until the first renewal.
	space   store.Space
	renewed time.Time
}

func (l *lease) fleetGroup() string { return "fleet:" + l.fleet }

// ensure renews the lease, unless that has just been done.
func (l *lease) ensure(ctx context.Context, space store.Space) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now().Round(0) // the wall clock, which also counts the time that a machine was suspended
	if since := now.Sub(l.renewed); since >= 0 && since < tick/2 {
		return nil
	}
	l.space = space
	err := space.Set(ctx, store.Key{Group: aliveGroup, Name: l.worker}, []byte(running), leaseTTL)
	if err == nil {
		err = space.Set(ctx, store.Key{Group: l.fleetGroup(), Name: l.worker}, []byte(running), 0)
	}
	if err == nil {
		l.renewed = now
	}
	return err
}

// release lets others take over at once. If it fails, they do so when the lease lapses.
func (l *lease) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.space == nil {
		return
	}
	ctx, own := context.Background(), store.Key{Group: l.fleetGroup(), Name: l.worker}
	if left, err := l.space.List(ctx, entryOf(l.worker, "").Group, ""); err == nil && len(left) == 0 {
		_ = l.space.Delete(ctx, own)
	} else {
		_ = l.space.Set(ctx, own, []byte(stopped), 0)
	}
	_ = l.space.Delete(ctx, store.Key{Group: aliveGroup, Name: l.worker})
}

// KeepLease renews this worker's lease while it has tasks, until Close. It goes by real time.
func (m *Manager) KeepLease() {
	m.everyTick(m.closed, func(table Table) {
		if m.Running() > 0 {
			_ = m.lease.ensure(m.closed, table.Env().Spaces.Workers) // the store logs its failures
		}
	})
}

// everyTick calls do now and at each tick, on one goroutine, until ctx ends.
func (m *Manager) everyTick(ctx context.Context, do func(Table)) {
	m.maintaining.Go(func() {
		for due := time.Tick(tick); ctx.Err() == nil; {
			table := m.opts.Acquire()
			do(table)
			table.Release()
			select {
			case <-due:
			case <-ctx.Done():
			}
		}
	})
}

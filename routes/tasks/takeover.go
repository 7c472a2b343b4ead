package tasks

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// concurrentClaims is how many tasks are taken over at a time, so that their writes can share a commit.
const concurrentClaims = 16

// errNotOurs refuses a write to a task that has ended, or that another worker has.
var errNotOurs = errors.New("the task has ended or has another worker")

// errLeftToOthers puts off a task that this process could only fail, since one with another config may be able to run it.
var errLeftToOthers = errors.New("the task's tool is missing or has changed")

// missingToolWait is how long that lasts for a tool which is missing, as it may be in the middle of a deploy.
const missingToolWait = time.Minute

// TakeOver goes on with the tasks of workers that have stopped or died, from now until Stop.
func (m *Manager) TakeOver() {
	var lapsed map[string]int
	m.everyTick(m.stopping, func(table Table) {
		if table.HasTasks() {
			lapsed = m.takeOverLapsed(table, lapsed)
		}
	})
}

// takeOverLapsed gives, for each worker whose lease has lapsed, the ticks for which its tasks have been free to take.
// That starts a tick late, unless the worker has said that it stopped: after an outage of the store, every lease has
// lapsed until its worker renews it.
func (m *Manager) takeOverLapsed(table Table, before map[string]int) map[string]int {
	env, lapsed := table.Env(), map[string]int{}
	workers, _ := env.Spaces.Workers.List(m.stopping, m.lease.fleetGroup(), "") // the store logs its failures
	for _, w := range workers {
		if w.Name == m.opts.Worker || m.mayBeAlive(env, w.Name) {
			continue
		}
		lapsed[w.Name] = 0
		if ticks, seen := before[w.Name]; seen || string(w.Value) == stopped {
			m.takeOverFrom(table, w.Name, time.Duration(ticks)*tick)
			lapsed[w.Name] = ticks + 1
		}
	}
	return lapsed
}

func (m *Manager) mayBeAlive(env *engine.Env, worker string) bool {
	alive, err := env.Spaces.Workers.Get(m.stopping, store.Key{Group: aliveGroup, Name: worker})
	return alive != nil || err != nil
}

// takeOverFrom forgets the worker once it has no task left. After a failure, the next tick tries again.
func (m *Manager) takeOverFrom(table Table, worker string, free time.Duration) {
	env := table.Env()
	ctx, space := m.stopping, env.Spaces.Workers
	entries, err := tasksOf(ctx, space, worker, "")
	// A worker with no tasks lets its lease lapse, and may have been given one since it was looked at.
	if err != nil || m.mayBeAlive(env, worker) {
		return
	}
	var group errgroup.Group
	var taken atomic.Int64
	group.SetLimit(concurrentClaims)
	for _, e := range entries {
		group.Go(func() error {
			switch err := m.takeOverTask(ctx, table, worker, taskOfEntry(e), free); {
			case err == nil:
				taken.Add(1)
			case !errors.Is(err, errNotOurs) && !errors.Is(err, errUnknown):
				return err
			}
			return space.Delete(ctx, entryOf(worker, e.Name))
		})
	}
	if group.Wait() == nil {
		_ = space.Delete(ctx, store.Key{Group: m.lease.fleetGroup(), Name: worker})
	}
	if n := taken.Load(); n > 0 {
		m.opts.Logger.Info("took over the tasks of a process that has ended", zap.Int64("tasks", n))
	}
}

// toolOf finds a task's tool, which may be one that an upstream shows only to the task's client. It gives nil if there is none.
func toolOf(ctx context.Context, table Table, key store.Key, rec *record) *engine.Endpoint {
	env := table.Env()
	if tool := env.Routes.Find(protocol.Tool, rec.Tool); tool != nil {
		return tool
	}
	seals, err := newSealer(ctx, env, key, rec.Expires)
	if err != nil {
		return nil
	}
	saved, err := seals.open(ctx, rec.body)
	if err != nil || saved.Call == nil {
		return nil
	}
	return table.EnvFor(ctx, rec.Tool, saved.Call.request(key.Name)).Routes.Find(protocol.Tool, rec.Tool)
}

// takeOverTask makes a task this worker's, if it is still that of from. Free is how long any process could have done so.
func (m *Manager) takeOverTask(ctx context.Context, table Table, from string, key store.Key, free time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	env := table.Env()
	all := recordsOf(env)
	seen, err := all.get(ctx, key)
	if err != nil {
		return err
	}
	if seen.Worker != from || seen.ended() {
		return errNotOurs
	}
	if tool := toolOf(ctx, table, key, seen); tool == nil && free < missingToolWait || !seen.fits(tool) && free < tick {
		return errLeftToOthers
	}
	seen.Claim++
	r, err := m.addRun(ctx, env, key, seen, func() error {
		// A write that fails may have been made, and then no other worker would take the task. So it is tried until that is known.
		_, err := all.updateWithRetries(m.closed, key, func(rec *record) error {
			written := rec.Worker == m.opts.Worker && rec.Claim == seen.Claim
			if !written && rec.Claim != seen.Claim-1 || rec.ended() {
				return errNotOurs
			}
			// The call that waited for it is gone. One that was asked a question has the id in its requestState.
			rec.Worker, rec.Claim, rec.Cancel = m.opts.Worker, seen.Claim, rec.Cancel || !rec.Delivered && rec.Status != engine.TaskInputRequired
			return nil
		})
		return err
	})
	if err == nil {
		r.start()
	}
	return err
}

// tasksOf lists a worker's tasks whose ids start with a prefix, however many there are.
func tasksOf(ctx context.Context, space store.Space, worker, prefix string) ([]store.Entry, error) {
	entries, err := space.List(ctx, entryOf(worker, "").Group, prefix)
	if !errors.Is(err, store.ErrTooMany) {
		return entries, err
	}
	for _, letter := range idAlphabet {
		more, err := tasksOf(ctx, space, worker, prefix+string(letter))
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return entries, nil
}

// idAlphabet is that of rand.Text.
const idAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"

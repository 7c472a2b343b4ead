// Package tasks runs calls that outlive their request.
//
// A task is a record in the store, with the engine's state sealed inside it. One process at a time is its worker, and
// has a run for it. Any process can show it, answer its questions or cancel it, by changing the record. A worker holds
// one lease for all of its tasks, and the other processes take them over when that lapses.
package tasks

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// Table is one version of the config, held until it is released.
type Table interface {
	Env() *engine.Env
	// EnvFor is Env for a call of a tool, whose client an upstream may show tools of its own. It may have to ask the upstream.
	EnvFor(ctx context.Context, tool string, req *engine.Request) *engine.Env
	// HasTasks reports whether the config declares any.
	HasTasks() bool
	// Incomplete reports whether a request's client may lack tools, because an upstream has not listed them when asked.
	Incomplete(ctx context.Context, req *engine.Request) bool
	// Observe tells the journal, metrics and traces that a task of a tool runs, until end is called.
	Observe(ctx context.Context, tool string, req *engine.Request) (_ context.Context, end func(engine.Result, *protocol.Error))
	// Hold keeps it for one more Release.
	Hold() Table
	Release()
}

// Options is what a Manager is made from.
type Options struct {
	// Acquire gives the table that is being served.
	Acquire func() Table
	Clock   engine.Clock
	Logger  *zap.Logger
	// Worker names this process among those that share the store. It takes over only from those of its Fleet.
	Worker, Fleet string
	// Volatile means that the store ends with the process, so that a shutdown cancels the tasks.
	Volatile bool
}

// Manager runs the tasks of one process. It implements engine.Tasks.
type Manager struct {
	opts Options
	// stopping ends when the tasks are being left to other processes, and closed when nothing more may be done.
	stopping, closed context.Context
	stop, close      context.CancelFunc
	lease            lease
	listeners        listeners
	// maintaining counts the goroutines of KeepLease and TakeOver.
	maintaining sync.WaitGroup

	mu   sync.Mutex // guards the rest
	runs map[string]*run
	// busy counts the runs and the functions that wait on the clock. Idle, unless nil, is called when that is zero.
	busy int
	idle func()
}

// New makes a manager, which does nothing until it is given a task.
func New(opts Options) *Manager {
	m := &Manager{opts: opts, runs: map[string]*run{}, lease: lease{worker: opts.Worker, fleet: opts.Fleet, clock: opts.Clock}}
	m.closed, m.close = context.WithCancel(context.Background())
	m.stopping, m.stop = context.WithCancel(m.closed)
	return m
}

// Start implements engine.Tasks.
func (m *Manager) Start(ctx context.Context, inv *engine.Invocation, settings *config.Task, state *engine.State) (string, error) {
	call, err := saveCall(inv)
	if err != nil {
		return "", err
	}
	key, now, all := keyOf(inv.Caller, rand.Text()), inv.Clock.Now(), recordsOf(inv.Env)
	rec := &record{
		Tool: inv.Name, Steps: inv.Callee.StepsHash(), Status: engine.TaskWorking, Created: now, Expires: now.Add(settings.TTL), Poll: settings.Poll, Wait: settings.Wait,
		Worker: m.opts.Worker, Claim: 1, Delivered: polls(inv),
	}
	inv.NoteCredentials(state)
	seals, err := newSealer(ctx, inv.Env, key, rec.Expires)
	if err == nil {
		rec.body, rec.Values, err = seals.seal(ctx, savedRun{call, state})
	}
	if err == nil {
		_, err = m.addRun(ctx, inv.Env, key, rec, func() error {
			_, err := all.write(ctx, key, nil, rec)
			return err
		})
	}
	if err == nil {
		inv.Followed = key.Name
		return key.Name, nil
	}
	all.dropValues(ctx, key, slices.Collect(maps.Values(seals.stored)))
	if refusal := all.refusal(err); refusal != nil {
		return "", refusal
	}
	return "", inv.StoreFailed(err)
}

// addRun makes this process a task's worker, under rec's Claim. Write must store that. The run is not started yet.
func (m *Manager) addRun(ctx context.Context, env *engine.Env, key store.Key, rec *record, write func() error) (*run, error) {
	r := &run{m: m, key: key, claim: rec.Claim, expires: rec.Expires, records: recordsOf(env), workers: env.Spaces.Workers}
	// The entry comes first, so that the task is found if this process dies.
	entry := entryOf(m.opts.Worker, key.Name)
	err := m.lease.ensure(ctx, r.workers)
	if err == nil {
		err = r.workers.Set(ctx, entry, []byte(key.Group), r.records.lifetime(rec))
	}
	if err == nil {
		r.stopWatch, err = r.workers.Watch(ctx, entry, r.nudged)
	}
	if err == nil {
		if err = write(); err != nil {
			r.stopWatch()
		}
	}
	if err != nil {
		// After Close it is not known whether the write was made, so the entry stays for the next worker to look at.
		if m.closed.Err() == nil {
			_ = r.workers.Delete(ctx, entry) // or else it expires
		}
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runs[key.Name] = r
	m.busy++
	return r, nil
}

// begin starts the run of a task that Start has stored. It does nothing for any other.
func (m *Manager) begin(id string) { m.withRun(id, (*run).start) }

// withRun does nothing if this process is not the task's worker.
func (m *Manager) withRun(id string, do func(*run)) {
	m.mu.Lock()
	r := m.runs[id]
	m.mu.Unlock()
	if r != nil {
		do(r)
	}
}

func (m *Manager) forget(r *run) {
	m.mu.Lock()
	if m.runs[r.key.Name] == r {
		delete(m.runs, r.key.Name)
	}
	m.mu.Unlock()
	m.addBusy(-1)
}

// afterFunc is the clock's, for a function that Close waits for.
func (m *Manager) afterFunc(d time.Duration, f func()) (fireNow func()) {
	m.addBusy(1)
	return m.opts.Clock.AfterFunc(d, func() {
		defer m.addBusy(-1)
		f()
	})
}

func (m *Manager) addBusy(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busy += n
	if m.busy == 0 && m.idle != nil {
		m.idle()
	}
}

// Running counts the tasks that this process is the worker of.
func (m *Manager) Running() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.runs)
}

func (m *Manager) eachRun(do func(*run)) {
	m.mu.Lock()
	runs := slices.Collect(maps.Values(m.runs))
	m.mu.Unlock()
	for _, r := range runs {
		do(r)
	}
}

// Stop begins a shutdown. Calls that wait for a task get its id, and each task is interrupted as soon as that is safe.
// With a volatile store nothing could go on with them, so they run until Close.
func (m *Manager) Stop() {
	if !m.opts.Volatile {
		m.stop()
		m.eachRun((*run).wake)
	}
}

// Close leaves the tasks to other processes, or to the next start. It waits up to grace for those that are not at a
// safe point.
func (m *Manager) Close(grace time.Duration) {
	m.Stop()
	if m.opts.Volatile {
		m.eachRun((*run).cancel)
	}
	if !m.awaitIdle(grace) {
		m.opts.Logger.Warn("tasks were still waiting for requests that can't be repeated, and will fail with their outcome unknown",
			zap.Int("tasks", m.Running()), zap.Duration("after", grace))
	}
	m.close()
	m.maintaining.Wait()
	m.awaitIdle(time.Second) // for the runs that this has just ended
	m.lease.release()
}

func (m *Manager) awaitIdle(longest time.Duration) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	m.mu.Lock()
	busy := m.busy > 0
	m.idle = cancel
	m.mu.Unlock()
	return !busy || m.opts.Clock.Sleep(ctx, longest) != nil
}

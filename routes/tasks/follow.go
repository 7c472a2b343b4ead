package tasks

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// polls reports whether a call is to get the task itself. A client in this process takes tasks too, but waits for them.
func polls(inv *engine.Invocation) bool { return inv.TakesTasks() && !inv.Conversing }

// Follow implements engine.Tasks.
func (m *Manager) Follow(ctx context.Context, inv *engine.Invocation, id string) (engine.Result, error) {
	if isNew := inv.Followed == id; isNew && polls(inv) {
		return m.deliver(ctx, inv, id)
	}
	return m.wait(ctx, inv, id)
}

// deliver gives a new task to the client.
func (m *Manager) deliver(ctx context.Context, inv *engine.Invocation, id string) (engine.Result, error) {
	key := keyOf(inv.Caller, id)
	rec, err := recordsOf(inv.Env).get(ctx, key)
	m.begin(id)
	if err != nil || ctx.Err() != nil {
		m.discard(ctx, inv.Env, key)
		return engine.Result{}, cmp.Or(ctx.Err(), inv.StoreFailed(err))
	}
	return engine.Result{Fields: rec.summary(id), IsTask: true, TaskStatus: rec.Status}, nil
}

// discard cancels and removes a task whose id nobody has. What the store does not take is left to the task's ttl.
func (m *Manager) discard(ctx context.Context, env *engine.Env, key store.Key) {
	ctx = context.WithoutCancel(ctx)
	m.withRun(key.Name, (*run).cancel) // which needs no store
	if rec, err := cancelTask(ctx, env, key); err == nil && rec.ended() {
		_ = env.Spaces.Tasks.Delete(ctx, key)
	}
}

// wait makes a task look like an ordinary call, for as long as its settings allow.
func (m *Manager) wait(ctx context.Context, inv *engine.Invocation, id string) (engine.Result, error) {
	f := &follower{m: m, inv: inv, key: keyOf(inv.Caller, id), records: recordsOf(inv.Env), isNew: inv.Followed == id}
	inv.Followed = id
	defer m.listeners.add(id, inv.Request)()
	rec, err := f.records.get(ctx, f.key)
	m.begin(id)
	if err == nil {
		rec, err = f.answerAndAwait(ctx, rec)
	}
	left := ctx.Err() != nil || inv.Connection != nil && inv.Connection.Err() != nil
	if err == nil && !left && !rec.ended() && !f.canAsk(rec) && !rec.Delivered {
		rec, err = f.records.update(ctx, f.key, func(rec *record) error { rec.Delivered = true; return nil })
	}
	switch {
	case left || err != nil:
		if f.isNew || rec != nil && !rec.Delivered {
			m.discard(ctx, inv.Env, f.key)
		}
		if left {
			return engine.Result{}, engine.ErrCallerLeft
		}
		return engine.Result{}, &engine.Failure{Public: problemOf(ctx, inv.Env, id, err)}
	case rec.ended():
		return f.outcome(ctx, rec)
	case f.canAsk(rec):
		return f.ask(ctx, rec)
	}
	return stillRunning(id, rec, inv.Routes), nil
}

// follower is one call that waits for a task.
type follower struct {
	m       *Manager
	inv     *engine.Invocation
	key     store.Key
	records records
	// isNew means that the call has started the task.
	isNew bool
	// answered is the round of questions that the call has brought answers to, or zero.
	answered int
}

// answerAndAwait hands over any answers that the call brings. It gives the task once it has ended or asks, or else when
// the wait is over.
func (f *follower) answerAndAwait(ctx context.Context, rec *record) (*record, error) {
	inv := f.inv
	if inv.Resumed != nil && inv.Resumed.Followed != nil {
		given, _ := protocol.ParseObject(inv.TakeAnswers()) // with none, the questions are put again
		f.answered = inv.Resumed.Followed.Round
		err := updateAndSignal(ctx, inv.Env, f.key, func(rec *record) {
			if rec.Round == f.answered {
				rec.answer(given.Get)
			}
		})
		if err != nil {
			return rec, err
		}
	}
	longest := rec.Wait
	if inv.Conversing && inv.TakesTasks() {
		longest = engine.Forever
	}
	waiting, stop := inv.Clock.WithTimeout(ctx, longest)
	defer stop()
	defer context.AfterFunc(f.m.stopping, stop)()
	if inv.Connection != nil {
		defer context.AfterFunc(inv.Connection, stop)()
	}
	return f.records.await(waiting, f.key, func(rec *record) bool { return rec.ended() || f.canAsk(rec) })
}

// canAsk reports whether the task has questions, and this call can put them all.
func (f *follower) canAsk(rec *record) bool {
	return rec.Status == engine.TaskInputRequired && !rec.Cancel && f.inv.CanAsk && !slices.ContainsFunc(rec.unanswered(), func(m protocol.Member) bool {
		return f.inv.Client.Lacks(protocol.ParseQuestion(m.Value)) != ""
	})
}

// ask passes the task's questions on, or says what was wrong with the answers that this call brought.
func (f *follower) ask(ctx context.Context, rec *record) (engine.Result, error) {
	var abandon func()
	if !rec.Delivered && f.inv.Conversing {
		abandon = func() { f.m.discard(ctx, f.inv.Env, f.key) }
	}
	if rec.Failure != nil && f.answered == rec.Round-1 {
		if abandon != nil {
			abandon()
		}
		return engine.Result{}, rec.Failure
	}
	state := engine.State{ID: rand.Text(), Followed: &engine.FollowedTask{ID: f.key.Name, Round: rec.Round}}
	return engine.Result{}, &engine.Suspension{Questions: rec.unanswered(), State: state, Abandon: abandon}
}

// outcome gives how a task ended, and removes it if nobody else can ask.
func (f *follower) outcome(ctx context.Context, rec *record) (engine.Result, error) {
	// A refusal is no reason to lose the result of a task whose id nobody has.
	if err := budget.Charge(ctx, rec.size()); err != nil && rec.Delivered {
		return engine.Result{}, err
	}
	if !rec.Delivered {
		_ = f.records.space.Delete(ctx, f.key) // or else it expires
	}
	switch inv := f.inv; {
	case rec.Status != engine.TaskCompleted:
		return engine.Result{}, rec.Failure
	case inv.Nested || inv.Name == rec.Tool: // the result of a tool's own call is limited as any other is
		return rec.result(), nil
	}
	return rec.limitedResult(ctx, f.inv.Env, f.inv.Request), nil
}

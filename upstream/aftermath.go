package upstream

import (
	"context"
	"slices"
	"time"
)

// A server needs a moment to hear of a cancellation, and need never confirm one. So a cancelled call is taken to be
// over once the server has sent nothing untraceable for quietPeriod, and after longestQuiet at the latest.
const quietPeriod, longestQuiet = 500 * time.Millisecond, 3 * time.Second

// aftermath is what a mux knows of the calls that ended without their answer. The mux's lock guards it.
type aftermath struct {
	// abandoned maps the ids of recent ones to their callers, and calm is closed when it becomes empty.
	abandoned map[string]Owner
	calm      chan struct{}
	// quietUntil is when the quiet period ends, unless a message prolongs it.
	quietUntil time.Time
	// unanswered has the callers of older ones. Two are enough, since then everyone differs from one of them.
	unanswered []Owner
	// droppedUntraced means that a question or custom notification reached nobody, since it may have been an abandoned call's.
	droppedUntraced bool
	// latest is the owner of the latest call.
	latest Owner
	// retired means that the connection takes no more requests.
	retired bool
}

// abandon notes that a call is about to be finished without its answer.
func (m *mux) abandon(b *mailbox) {
	if b.done || b.x.turn == nil {
		return
	}
	if len(m.abandoned) == 0 {
		m.abandoned, m.calm = map[string]Owner{}, make(chan struct{})
	}
	id, caller := string(b.x.message.ID), b.x.turn.caller.owner
	m.abandoned[id], m.quietUntil = caller, time.Now().Add(quietPeriod)
	time.AfterFunc(longestQuiet, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.forget(id) && len(m.unanswered) < 2 && !slices.Contains(m.unanswered, caller) {
			m.unanswered = append(m.unanswered, caller)
		}
	})
}

// forget reports whether the id was an abandoned call's.
func (a *aftermath) forget(id string) bool {
	_, was := a.abandoned[id]
	delete(a.abandoned, id)
	if was && len(a.abandoned) == 0 {
		close(a.calm)
	}
	return was
}

// quiet reports whether a quiet period is on.
func (a *aftermath) quiet() bool { return len(a.abandoned) > 0 && time.Now().Before(a.quietUntil) }

// foreign reports whether the server may still be working for someone other than this caller.
func (a *aftermath) foreign(caller Owner) bool {
	for _, other := range a.abandoned {
		if other != caller {
			return true
		}
	}
	return slices.ContainsFunc(a.unanswered, func(other Owner) bool { return other != caller })
}

// mayServeOtherClient reports whether the server may still be working for a client that can't be told from this one.
func (a *aftermath) mayServeOtherClient(c caller) bool {
	return c.unidentified && len(a.abandoned)+len(a.unanswered) > 0
}

// settle sits out a quiet period before a call starts. It reports false if it has retired the connection, since only
// a new one is sure to be free of what another caller's call still sends.
func (m *mux) settle(ctx context.Context, next *turn) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Beside another call, a new one has nothing traced to it anyway.
	for m.calls == 0 && m.quiet() && m.err == nil && ctx.Err() == nil {
		calm, until := m.calm, m.quietUntil
		m.mu.Unlock()
		select {
		case <-calm:
		case <-m.ended:
		case <-ctx.Done():
		case <-time.After(time.Until(until)):
		}
		m.mu.Lock()
	}
	// Unidentified clients are often one person, who would lose what the server remembers. So for them it is
	// replaced only before a custom method, whose notifications would be dropped, or after something was.
	unsafe := m.foreign(next.caller.owner) || m.mayServeOtherClient(next.caller) && (next.exclusive || m.droppedUntraced)
	m.retired = m.retired || m.calls == 0 && ctx.Err() == nil && unsafe
	return !m.retired
}

// ownerChanged notes whose call comes next, and reports whether it would run alone after another owner's.
func (m *mux) ownerChanged(next Owner) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	changes := m.latest != next && m.calls == 0
	m.latest = next
	return changes
}

// crowded reports whether a message without an id could be from any of several calls.
func (m *mux) crowded() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls > 1 || m.calls == 1 && len(m.abandoned)+len(m.unanswered) > 0
}

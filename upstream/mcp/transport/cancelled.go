package transport

import (
	"context"
	"slices"
	"time"

	"mcpproxy/upstream"
)

// QuietPeriod is how long a server must send nothing untraceable before a cancelled call is taken to be over, since it
// needs a moment to hear of a cancellation and need never confirm one. The wait ends after longestQuiet at the latest.
const QuietPeriod, longestQuiet = 500 * time.Millisecond, 3 * time.Second

// cancelledCalls is what a Mux knows of the calls that ended without their answer. The Mux's lock guards it.
type cancelledCalls struct {
	// recent maps the ids of the last few seconds to their owners, and recentEmpty is closed when none is left.
	recent      map[string]upstream.Owner
	recentEmpty chan struct{}
	// quietUntil is when the quiet period ends, unless a message prolongs it.
	quietUntil time.Time
	// unanswered has up to two owners of older ones. It only has to tell whether there is one other than a given owner.
	unanswered []upstream.Owner
	// droppedUntraced means that a question or custom notification reached nobody, since it may have been a cancelled call's.
	droppedUntraced bool
	// lastOwner is the owner of the latest call.
	lastOwner upstream.Owner
	// retired means that the connection takes no more requests.
	retired bool
}

// noteCancelled notes that a call is about to be finished without its answer.
func (m *Mux) noteCancelled(q *messageQueue) {
	if q.done || q.x.Ticket == nil {
		return
	}
	if len(m.recent) == 0 {
		m.recent, m.recentEmpty = map[string]upstream.Owner{}, make(chan struct{})
	}
	id, owner := string(q.x.Message.ID), q.x.Ticket.caller.Owner
	m.recent[id], m.quietUntil = owner, time.Now().Add(QuietPeriod)
	time.AfterFunc(longestQuiet, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.removeRecent(id) && len(m.unanswered) < 2 && !slices.Contains(m.unanswered, owner) {
			m.unanswered = append(m.unanswered, owner)
		}
	})
}

// removeRecent takes an id out of recent, and reports whether it was there.
func (c *cancelledCalls) removeRecent(id string) bool {
	_, was := c.recent[id]
	delete(c.recent, id)
	if was && len(c.recent) == 0 {
		close(c.recentEmpty)
	}
	return was
}

func (c *cancelledCalls) inQuietPeriod() bool {
	return len(c.recent) > 0 && time.Now().Before(c.quietUntil)
}

// mayServeOtherOwner reports whether the server may still be working for someone other than this owner.
func (c *cancelledCalls) mayServeOtherOwner(owner upstream.Owner) bool {
	for _, other := range c.recent {
		if other != owner {
			return true
		}
	}
	return slices.ContainsFunc(c.unanswered, func(other upstream.Owner) bool { return other != owner })
}

// mayServeOtherClient reports whether the server may still be working for a client that can't be told from this one.
func (c *cancelledCalls) mayServeOtherClient(caller Caller) bool {
	return caller.Unidentified && len(c.recent)+len(c.unanswered) > 0
}

// Admit waits out a quiet period before a call starts. It reports false if it has retired the connection, since only
// a new one is sure to be free of what another caller's call still sends.
func (m *Mux) Admit(ctx context.Context, next Caller) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Beside another call, a new one has nothing traced to it anyway.
	for m.calls == 0 && m.inQuietPeriod() && m.err == nil && ctx.Err() == nil {
		recentEmpty, until := m.recentEmpty, m.quietUntil
		m.mu.Unlock()
		select {
		case <-recentEmpty:
		case <-m.ended:
		case <-ctx.Done():
		case <-time.After(time.Until(until)):
		}
		m.mu.Lock()
	}
	// Unidentified clients are often one person, who would lose what the server remembers. So for them it is
	// replaced only before a custom method, whose notifications would be dropped, or after something was.
	unsafe := m.mayServeOtherOwner(next.Owner) || m.mayServeOtherClient(next) && (next.Exclusive || m.droppedUntraced)
	m.retired = m.retired || m.calls == 0 && ctx.Err() == nil && unsafe
	return !m.retired
}

// OwnerChanged notes whose call comes next, and reports whether it would run alone after another owner's.
func (m *Mux) OwnerChanged(next upstream.Owner) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	changes := m.lastOwner != next && m.calls == 0
	m.lastOwner = next
	return changes
}

// Ambiguous reports whether a message without an id could be from any of several calls.
func (m *Mux) Ambiguous() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls > 1 || m.calls == 1 && len(m.recent)+len(m.unanswered) > 0
}

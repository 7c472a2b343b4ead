package engine

import (
	"context"
	"maps"
	"strings"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

// LoopMemory is what the rounds of one loop have charged. It gives back what they no longer hold.
// It is nil where nothing is charged.
type LoopMemory struct {
	r       *Runner
	outer   context.Context
	account *budget.Account
	// before has the versions of the names when the loop began.
	before map[string]int
	// outcomes is the size of those that the loop keeps, and names that of the names it has set, when last measured.
	outcomes, names int
}

// BeginLoop has the runner's charges counted apart until End.
func (r *Runner) BeginLoop() *LoopMemory {
	account := budget.From(r.Ctx).Part()
	if account == nil {
		return nil
	}
	m := &LoopMemory{r: r, outer: r.Ctx, account: account, before: maps.Collect(r.Scope.Versions())}
	r.setContext(budget.With(r.Ctx, account))
	return m
}

// End leaves what the loop holds charged to the steps around it.
func (m *LoopMemory) End() {
	if m != nil {
		m.r.setContext(m.outer)
	}
}

// EndRound charges for an outcome that is kept, which may be nil, and gives back what no name holds either.
func (m *LoopMemory) EndRound(kept any) error {
	if m == nil {
		return nil
	}
	m.keep(kept)
	// Measuring takes time in step with the names' size, so it waits until there is a fair part of that to gain.
	const leastGain = 64 << 10
	rest := max(m.account.Charged()-m.outcomes, 0)
	if rest > m.names+m.names/4+leastGain {
		m.names = rest - max(m.roomAfterNames(rest), 0)
		rest = m.names
	}
	return m.account.SetCharged(m.r.Ctx, m.outcomes+rest)
}

// EndJob is EndRound for a concurrent round, whose names end with it.
func (m *LoopMemory) EndJob(kept any) error {
	if m == nil {
		return nil
	}
	m.keep(kept)
	return m.account.SetCharged(m.r.Ctx, m.outcomes)
}

func (m *LoopMemory) keep(outcome any) {
	if outcome != nil {
		limit := m.account.Limit()
		m.outcomes += limit - roomAfter(outcome, limit)
	}
}

func (m *LoopMemory) roomAfterNames(room int) int {
	if m.r.Last != nil {
		room -= m.r.Last.Size()
	}
	for name, version := range m.r.Scope.Versions() {
		if version != m.before[name] && !strings.HasPrefix(name, InternalPrefix) { // those repeat the outcomes
			room = roomAfter(m.r.Scope.Get(name), room)
		}
	}
	return room
}

// roomAfter takes about the memory of an outcome or a value from room, and stops counting below zero.
func roomAfter(v any, room int) int {
	switch v := v.(type) {
	case *Reply:
		return room - v.Size()
	case protocol.Partial:
		return room - protocol.Size(v)
	case Outcomes:
		return roomAfter([]any(v), room)
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfter(v[i], room)
		}
	case map[string]any:
		for _, field := range v {
			if room = roomAfter(field, room); room < 0 {
				break
			}
		}
	}
	return room - protocol.OwnSize(v)
}

// ReadStored is Space.Get, charged to the account of ctx. A call that must wait for the memory does not hold the value
// meanwhile, and reads it again.
func ReadStored(ctx context.Context, space store.Space, key store.Key) ([]byte, error) {
	data, err := space.Get(ctx, key)
	size := len(data)
	if err != nil || budget.From(ctx).TryCharge(size) == nil {
		return data, err
	}
	if err := budget.Charge(ctx, size); err != nil {
		return nil, err
	}
	return space.Get(ctx, key)
}

// postponed interrupts a task that failed for memory which other calls hold, so that it tries again later, and reports
// whether it did.
func (r *Runner) postponed(err error) bool {
	return r.Checkpoints != nil && r.Ctx.Err() == nil && budget.Busy(err) && r.Checkpoints.task.Postpone()
}

package upstream

import (
	"container/list"
	"context"
	"slices"
	"sync"
)

// turns decides when, and on which of its owner's connections, a call may run. Connections are numbered as lanes.
// Calls start in the order in which they came, so neither kind starves the other.
type turns struct {
	lanes int

	mu      sync.Mutex // guards the map, and all of its lines and turns
	byOwner map[sessionKey]*line
}

// line is one owner's running and waiting calls.
type line struct {
	owner sessionKey
	// load is how many calls run in each lane, or taken.
	load    []int
	waiting list.List
	turns   int
}

// taken is the load of a lane that one call has to itself.
const taken = -1

// turn is one call's place in a line.
type turn struct {
	table     *turns
	line      *line
	exclusive bool
	lane      int
	// place is set while it waits, and granted is closed when that is over.
	place   *list.Element
	granted chan struct{}
	ended   bool
}

// await gives a turn, which the caller must end.
func (t *turns) await(ctx context.Context, owner sessionKey, exclusive bool) (*turn, error) {
	t.mu.Lock()
	l := t.byOwner[owner]
	if l == nil {
		l = &line{owner: owner, load: make([]int, t.lanes)}
		t.byOwner[owner] = l
	}
	l.turns++
	u := &turn{table: t, line: l, exclusive: exclusive}
	if l.waiting.Len() == 0 && l.admit(u) {
		t.mu.Unlock()
		return u, nil
	}
	u.granted, u.place = make(chan struct{}), l.waiting.PushBack(u)
	t.mu.Unlock()
	select {
	case <-u.granted:
		return u, nil
	case <-ctx.Done():
		u.end()
		return nil, ctx.Err()
	}
}

// admit takes the first lane that will do, so that a further process starts only when it is needed.
func (l *line) admit(u *turn) bool {
	u.lane = slices.IndexFunc(l.load, func(load int) bool { return load == 0 || load != taken && !u.exclusive })
	switch {
	case u.lane < 0:
		return false
	case u.exclusive:
		l.load[u.lane] = taken
	default:
		l.load[u.lane]++
	}
	return true
}

// end lets the next calls run. It does nothing to a turn that is nil or has ended.
func (u *turn) end() {
	if u == nil {
		return
	}
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	l := u.line
	switch {
	case u.ended:
		return
	case u.place != nil:
		l.waiting.Remove(u.place)
	case u.exclusive:
		l.load[u.lane] = 0
	default:
		l.load[u.lane]--
	}
	u.ended = true
	for l.waiting.Len() > 0 && l.admit(l.waiting.Front().Value.(*turn)) {
		next := l.waiting.Remove(l.waiting.Front()).(*turn)
		next.place = nil
		close(next.granted)
	}
	if l.turns--; l.turns == 0 {
		delete(u.table.byOwner, l.owner)
	}
}

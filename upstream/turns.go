package upstream

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// turns decides when, and on which of its owner's connections, a call may run. Connections are numbered as lanes.
// Calls start in the order in which they came, so neither kind starves the other, unless the line is stalled.
type turns struct {
	lanes int

	mu      sync.Mutex // guards the map, and all of its lines and turns
	byOwner map[sessionKey]*line
}

// line is one owner's running and waiting calls.
type line struct {
	owner sessionKey
	// load is how many calls run in each lane, or taken.
	load []int
	// parked is how many of them wait for a client's answer.
	parked  []int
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
	caller    caller
	parked    bool
	// place is set while it waits, and granted is closed when that is over.
	place   *list.Element
	granted chan struct{}
	ended   bool
}

// caller is who makes a call, also where several share a line.
type caller struct {
	owner Owner
	// unidentified means that the next call with this owner may be from another client.
	unidentified bool
}

// errStalled means that a call gave up waiting behind calls that wait for people.
var errStalled = errors.New("the line is stalled")

// stallCheck is how often a waiting call looks whether its line is stalled. It gives up on the second time in a row.
const stallCheck = time.Second

// await gives a turn, which the caller must end.
func (t *turns) await(ctx context.Context, owner sessionKey, from caller, exclusive bool) (*turn, error) {
	t.mu.Lock()
	l := t.byOwner[owner]
	if l == nil {
		l = &line{owner: owner, load: make([]int, t.lanes), parked: make([]int, t.lanes)}
		t.byOwner[owner] = l
	}
	l.turns++
	u := &turn{table: t, line: l, caller: from, exclusive: exclusive}
	if (l.waiting.Len() == 0 || l.stalled()) && l.admit(u) {
		t.mu.Unlock()
		return u, nil
	}
	u.granted, u.place = make(chan struct{}), l.waiting.PushBack(u)
	t.mu.Unlock()
	for before := false; ; {
		select {
		case <-u.granted:
			return u, nil
		case <-ctx.Done():
			u.end()
			return nil, ctx.Err()
		case <-time.After(stallCheck):
		}
		t.mu.Lock()
		stalled := u.place != nil && l.stalled()
		t.mu.Unlock()
		if stalled && before {
			u.end()
			return nil, errStalled
		}
		before = stalled
	}
}

// stalled reports whether every lane has a call that waits for an answer, which may take minutes.
func (l *line) stalled() bool { return !slices.Contains(l.parked, 0) }

// admit takes the first lane that will do, so that a further process starts only when it is needed.
// A lane with a parked call is the last resort, since nothing can be traced to a call beside it.
func (l *line) admit(u *turn) bool {
	u.lane = -1
	for lane, load := range l.load {
		if (load == 0 || load != taken && !u.exclusive) && (u.lane < 0 || l.parked[u.lane] > 0 && l.parked[lane] == 0) {
			u.lane = lane
		}
	}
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

// advance starts the waiting calls whose turn it is.
func (l *line) advance() {
	for place := l.waiting.Front(); place != nil; {
		u := place.Value.(*turn)
		place = place.Next()
		if l.admit(u) {
			l.waiting.Remove(u.place)
			u.place = nil
			close(u.granted)
		} else if !l.stalled() {
			return
		}
	}
}

// park says whether the call waits for a client's answer. It does nothing to a turn that is nil or has ended.
func (u *turn) park(parked bool) {
	if u == nil {
		return
	}
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	if !u.ended {
		u.setParked(parked)
		u.line.advance()
	}
}

func (u *turn) setParked(parked bool) {
	if parked && !u.parked {
		u.line.parked[u.lane]++
	} else if !parked && u.parked {
		u.line.parked[u.lane]--
	}
	u.parked = parked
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
	u.setParked(false)
	l.advance()
	l.turns--
	if l.turns == 0 {
		delete(u.table.byOwner, l.owner)
	}
}

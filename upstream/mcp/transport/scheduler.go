package transport

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"mcpproxy/upstream"
)

// SessionKey is all that a server could tell two callers apart by. Calls share a session only if theirs are equal.
type SessionKey struct {
	Owner                upstream.Owner
	Header, Capabilities string
	// ProcessIndex tells apart the processes of one caller.
	ProcessIndex int
}

// Caller is what a Mux must know of a call to tell whether a message without an id may be meant for it.
type Caller struct {
	Owner upstream.Owner
	// Unidentified means that the next call with this owner may be from another client, and Exclusive that this one runs alone.
	Unidentified, Exclusive bool
	// Process is as in upstream.Call.
	Process int
}

// Scheduler decides when a call may run on a session that multiplexes, and in which of its owner's processes.
// Calls start in the order in which they came, so that shared and exclusive ones do not starve each other.
// A later call passes only while the queue is stalled, or beside a call that the first in the queue must wait for anyway.
type Scheduler struct {
	// Processes is how many each owner may have.
	Processes int

	mu     sync.Mutex // guards the map, and all of its queues and tickets
	queues map[SessionKey]*queue
}

// queue is one owner's running and waiting calls.
type queue struct {
	key     SessionKey
	loads   []load
	waiting list.List
	tickets int
	// first is the latest ticket to have waited at the front, and turn counts such tickets.
	first *Ticket
	turn  int
}

// load is how many calls run in one process, and how many of those wait for a client's answer.
type load struct {
	running, parked int
	// earlier is how many of them have run since before the queue's present turn.
	earlier int
	// exclusive means that the one call that runs has the process to itself.
	exclusive bool
}

// Ticket is one call's place in a queue, and then its permission to run.
type Ticket struct {
	scheduler *Scheduler
	queue     *queue
	caller    Caller
	// place is set while it waits. When granted is closed, ProcessIndex says where it runs.
	place            *list.Element
	granted          chan struct{}
	ProcessIndex     int
	parked, released bool
	// turn is the queue's when it started.
	turn int
}

// ErrStalled means that a call gave up waiting behind calls that wait for people.
var ErrStalled = errors.New("the queue is stalled")

// stallCheck is how often a waiting call looks whether its queue is stalled. It gives up on the second time in a row.
const stallCheck = time.Second

// Await gives a ticket once the call may run. The caller must release it.
func (s *Scheduler) Await(ctx context.Context, key SessionKey, caller Caller) (*Ticket, error) {
	s.mu.Lock()
	if s.queues == nil {
		s.queues = map[SessionKey]*queue{}
	}
	q := s.queues[key]
	if q == nil {
		q = &queue{key: key, loads: make([]load, s.Processes)}
		s.queues[key] = q
	}
	q.tickets++
	t := &Ticket{scheduler: s, queue: q, caller: caller}
	if q.assign(t, q.waiting.Len() > 0) {
		s.mu.Unlock()
		return t, nil
	}
	t.granted, t.place = make(chan struct{}), q.waiting.PushBack(t)
	q.noteFirst()
	s.mu.Unlock()
	for wasStalled := false; ; {
		select {
		case <-t.granted:
			return t, nil
		case <-ctx.Done():
			t.Release()
			return nil, ctx.Err()
		case <-time.After(stallCheck):
		}
		s.mu.Lock()
		stalled := t.place != nil && q.stalled()
		s.mu.Unlock()
		if stalled && wasStalled {
			t.Release()
			return nil, ErrStalled
		}
		wasStalled = stalled
	}
}

// stalled reports whether every process has a call that waits for an answer, which may take minutes.
func (q *queue) stalled() bool {
	return !slices.ContainsFunc(q.loads, func(l load) bool { return l.parked == 0 })
}

// noteFirst starts a new turn if another ticket has come to the front.
func (q *queue) noteFirst() {
	if first := q.waiting.Front().Value.(*Ticket); first != q.first {
		q.first = first
		q.turn++
		for i := range q.loads {
			q.loads[i].earlier = q.loads[i].running
		}
	}
}

// letsPass reports whether a call may join this process ahead of those that wait. Calls that pass never let others
// pass, so the first in the queue waits for two rounds of calls at most.
func (l load) letsPass() bool { return l.earlier > 0 && !l.exclusive }

// assign takes the first process that will do, so that a further one starts only when it is needed.
// One with a parked call is the last resort, since nothing can be traced to a call beside it. Behind means that others wait ahead of it.
func (q *queue) assign(t *Ticket, behind bool) bool {
	var best *load
	inTurn := !behind || q.stalled()
	for i, l := range q.loads {
		free := l.running == 0 || !l.exclusive && !t.caller.Exclusive
		allowed := (t.caller.Process == 0 || t.caller.Process == i+1) && (inTurn || l.letsPass())
		if free && allowed && (best == nil || best.parked > 0 && l.parked == 0) {
			best, t.ProcessIndex = &q.loads[i], i
		}
	}
	if best != nil {
		best.running++
		best.exclusive, t.turn = t.caller.Exclusive, q.turn
	}
	return best != nil
}

// advance starts the waiting calls that can run now.
func (q *queue) advance() {
	for place := q.waiting.Front(); place != nil; {
		t := place.Value.(*Ticket)
		place = place.Next()
		if q.assign(t, t.place != q.waiting.Front()) {
			q.waiting.Remove(t.place)
			t.place = nil
			close(t.granted)
			continue
		}
		q.noteFirst()
		if !q.stalled() && !slices.ContainsFunc(q.loads, load.letsPass) {
			return
		}
	}
}

// SetParked says whether the call waits for a client's answer. It does nothing to a ticket that is nil or released.
func (t *Ticket) SetParked(parked bool) {
	t.update(func(l *load) {
		if parked && !t.parked {
			l.parked++
		} else if !parked && t.parked {
			l.parked--
		}
		t.parked = parked
	})
}

// Release lets the next calls run. It does nothing to a ticket that is nil or released.
func (t *Ticket) Release() {
	t.update(func(l *load) {
		if t.place != nil {
			t.queue.waiting.Remove(t.place)
		} else {
			l.running--
			if t.turn < t.queue.turn {
				l.earlier--
			}
		}
		if t.parked {
			l.parked--
		}
		t.released = true
		t.queue.tickets--
		if t.queue.tickets == 0 {
			delete(t.scheduler.queues, t.queue.key)
		}
	})
}

// update changes the load of a ticket's process under the lock, and then starts the calls that this allows.
func (t *Ticket) update(change func(*load)) {
	if t == nil {
		return
	}
	t.scheduler.mu.Lock()
	defer t.scheduler.mu.Unlock()
	if !t.released {
		change(&t.queue.loads[t.ProcessIndex])
		t.queue.advance()
	}
}

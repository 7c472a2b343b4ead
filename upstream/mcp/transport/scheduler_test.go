package transport

import (
	"testing"
	"time"
)

// enqueue starts a call that must wait, and gives the channel that its ticket comes on.
func enqueue(t *testing.T, running *Ticket, caller Caller) <-chan *Ticket {
	s := running.scheduler
	waiting := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return running.queue.waiting.Len()
	}
	before, granted := waiting(), make(chan *Ticket, 1)
	go func() {
		ticket, _ := s.Await(t.Context(), SessionKey{}, caller)
		granted <- ticket
	}()
	for ; waiting() == before; time.Sleep(time.Millisecond) {
		if len(granted) > 0 {
			t.Fatal("a call did not wait")
		}
	}
	return granted
}

func TestCallsPassAnExclusiveOneButDoNotStarveIt(t *testing.T) {
	s := &Scheduler{Processes: 1}
	slow, _ := s.Await(t.Context(), SessionKey{}, Caller{})
	exclusive := enqueue(t, slow, Caller{Exclusive: true})
	passing, _ := s.Await(t.Context(), SessionKey{}, Caller{})
	slow.Release()
	later := enqueue(t, passing, Caller{})
	passing.Release()
	alone := <-exclusive
	if len(later) > 0 {
		t.Error("a call runs beside an exclusive one")
	}
	alone.Release()
	(<-later).Release()
}

func TestCallsPassWhileTheQueueIsStalled(t *testing.T) {
	s := &Scheduler{Processes: 1}
	slow, _ := s.Await(t.Context(), SessionKey{}, Caller{})
	exclusive := enqueue(t, slow, Caller{Exclusive: true})
	asking, _ := s.Await(t.Context(), SessionKey{}, Caller{})
	slow.Release()
	later := enqueue(t, asking, Caller{})
	asking.SetParked(true)
	passing := <-later
	asking.Release()
	if len(exclusive) > 0 {
		t.Error("an exclusive call runs beside another")
	}
	passing.Release()
	(<-exclusive).Release()
}

package transport

import (
	"testing"
	"time"
)

func TestCallsPassAWaitingOneOnlyWhileTheQueueIsStalled(t *testing.T) {
	s := &Scheduler{Processes: 1}
	first, _ := s.Await(t.Context(), SessionKey{}, Caller{})
	granted := make(chan *Ticket, 2)
	for i, exclusive := range []bool{true, false} {
		go func() {
			u, _ := s.Await(t.Context(), SessionKey{}, Caller{Exclusive: exclusive})
			granted <- u
		}()
		for waiting := 0; waiting != i+1; time.Sleep(time.Millisecond) {
			s.mu.Lock()
			waiting = first.queue.waiting.Len()
			s.mu.Unlock()
		}
	}
	first.SetParked(true)
	passing := <-granted
	first.Release()
	passing.Release()
	if last := <-granted; passing.caller.Exclusive || !last.caller.Exclusive {
		t.Error("the calls ran in the order in which they came")
	}
}

package mcp

import (
	"testing"
	"time"

	"mcpproxy/upstream/mcp/transport"
)

func TestCallsPassAWaitingOneOnlyWhileTheQueueIsStalled(t *testing.T) {
	s := &scheduler{processes: 1, queues: map[sessionKey]*queue{}}
	first, _ := s.await(t.Context(), sessionKey{}, transport.Caller{})
	granted := make(chan *ticket, 2)
	for i, exclusive := range []bool{true, false} {
		go func() {
			u, _ := s.await(t.Context(), sessionKey{}, transport.Caller{Exclusive: exclusive})
			granted <- u
		}()
		for waiting := 0; waiting != i+1; time.Sleep(time.Millisecond) {
			s.mu.Lock()
			waiting = first.queue.waiting.Len()
			s.mu.Unlock()
		}
	}
	first.setParked(true)
	passing := <-granted
	first.Release()
	passing.Release()
	if last := <-granted; passing.caller.Exclusive || !last.caller.Exclusive {
		t.Error("the calls ran in the order in which they came")
	}
}

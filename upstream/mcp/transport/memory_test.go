package transport

import (
	"testing"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/internal/wait"
)

func TestACallWithNoMemoryLeftSurvivesAFewNotifications(t *testing.T) {
	pool := new(budget.Pool)
	pool.Resize(16 << 20)
	account := pool.Open("")
	if err := account.Charge(t.Context(), account.Limit()); err != nil {
		t.Fatal(err)
	}
	m := newMux(NewLog(zap.NewNop()), pool, nil)
	q := &messageQueue{x: &Exchange{}, wake: wait.NewSignal(), memory: account}
	notify := func(times int) {
		for i := 0; i < times && !q.done; i++ {
			m.enqueue(q, &protocol.Message{Method: protocol.NoteProgress}, 1000)
		}
	}
	notify(40)
	if q.err != nil || len(q.messages) != 40 {
		t.Fatalf("%d notifications are queued, and the call ended with %v", len(q.messages), q.err)
	}
	notify(100)
	if !budget.Refused(q.err) {
		t.Errorf("a long queue with no memory gave %v", q.err)
	}
}

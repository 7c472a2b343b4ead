package subscriptions

import (
	"testing"

	"mcpproxy/routes"
)

func TestStreamThatFallsBehindIsEnded(t *testing.T) {
	streams := New(&routes.Current{}, nil)
	slow, _ := streams.Open("slow", routes.Owner{}, "", nil, 2)
	quick, _ := streams.Open("quick", routes.Owner{}, "", nil, 2)
	notice := &routes.Notice{Method: "acme/done", Params: make([]byte, MaxQueuedBytes/4), All: true}
	ended := 0
	for range 8 {
		ended += streams.Deliver(notice)
		if got := len(streams.TakeNotices(quick)); got != 1 {
			t.Fatalf("the quick stream got %d notices, want 1", got)
		}
	}
	if ended != 1 || !slow.FellBehind.Load() || streams.Len() != 1 || streams.TakeNotices(slow) != nil {
		t.Errorf("%d streams were ended and %d are left; want only the slow one ended, with nothing kept", ended, streams.Len())
	}
}

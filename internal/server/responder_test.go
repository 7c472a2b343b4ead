package server

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// deadlined is a response that knows its write deadline.
type deadlined struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (w *deadlined) SetWriteDeadline(deadline time.Time) error {
	w.deadline = deadline
	return nil
}

func TestAQuietStreamLastsAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &deadlined{ResponseRecorder: httptest.NewRecorder()}
		// Not from the pool, whose timers other tests share and which can't cross into a synctest bubble.
		out := &responder{w: w, keepAlive: defaultKeepAlive}
		defer out.end()
		out.open()
		for comments := 2; comments <= 241; comments++ {
			time.Sleep(15 * time.Second)
			synctest.Wait()
			out.mu.Lock()
			got, deadline := strings.Count(w.Body.String(), ":\n\n"), w.deadline
			out.mu.Unlock()
			if got != comments || !deadline.IsZero() {
				t.Fatalf("%d comments, want %d; the write deadline is %v", got, comments, deadline)
			}
		}
	})
}

package record

import (
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// maxSuspended bounds the calls whose notifications are kept until a client answers, and maxNotificationBytes those of one call.
const maxSuspended, maxNotificationBytes = 64, 4 << 20

// notificationLog records the notifications of one call on their way to the client.
type notificationLog struct {
	// peer is nil if the client can't receive them.
	peer routes.Peer
	// writesBefore counts the writes that had ended when the call began.
	writesBefore int

	mu            sync.Mutex // guards all below while the call runs, and keeps the order recorded the order sent
	notifications []protocol.Raw
	size          int
}

// Send implements routes.Peer.
func (w *notificationLog) Send(m *protocol.Message) error {
	notice := protocol.Object{}.WithText("method", m.Method)
	if params := withMeta(m.Params.Without(protocol.MetaProgressToken), m.Meta); len(params) > 0 {
		notice = notice.With("params", params.Raw())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size += notice.Size()
	if w.size <= maxNotificationBytes {
		w.notifications = append(w.notifications, notice.Raw())
	}
	if w.peer == nil {
		return nil
	}
	return w.peer.Send(m)
}

func withMeta(fields, meta protocol.Object) protocol.Object {
	return protocol.JoinMeta(fields, protocol.EndToEnd(meta))
}

// suspensionKey has a call's requestState, or else a task's id. The zero value stands for a call that has not asked.
type suspensionKey struct{ state, task string }

// suspend keeps what a call has sent so far for the retry that brings the answers to its questions.
func (r *Recorder) suspend(key suspensionKey, w *notificationLog) {
	if key == (suspensionKey{}) || len(w.notifications) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.suspended {
		if len(r.suspended) < maxSuspended {
			break
		}
		delete(r.suspended, other)
	}
	w.peer, r.suspended[key] = nil, w
}

func (r *Recorder) resume(key suspensionKey) *notificationLog {
	if key != (suspensionKey{}) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if w := r.suspended[key]; w != nil {
			delete(r.suspended, key)
			return w
		}
	}
	return &notificationLog{}
}

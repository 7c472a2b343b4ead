package record

import (
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// maxAsking bounds the calls whose notifications are kept while a client thinks, and maxNoticeBytes those of one call.
const maxAsking, maxNoticeBytes = 64, 4 << 20

// witness notes the notifications of one call on their way to the client.
type witness struct {
	// peer is nil if the client can't hear them.
	peer routes.Peer

	mu         sync.Mutex // guards all below while the call runs, and keeps the order noted the order sent
	notices    []protocol.Raw
	size       int
	overflowed bool
}

// Send implements routes.Peer.
func (w *witness) Send(m *protocol.Message) error {
	notice := protocol.Object{}.WithText("method", m.Method)
	if params := withMeta(m.Params.Without(protocol.MetaProgressToken), m.Meta); len(params) > 0 {
		notice = notice.With("params", params.Raw())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size += notice.Size()
	if w.overflowed = w.size > maxNoticeBytes; !w.overflowed {
		w.notices = append(w.notices, notice.Raw())
	}
	if w.peer == nil {
		return nil
	}
	return w.peer.Send(m)
}

func withMeta(fields, meta protocol.Object) protocol.Object {
	return protocol.JoinMeta(fields, protocol.EndToEnd(meta))
}

// suspend keeps what a call has sent so far for the retry that brings the answers to its questions.
func (r *Recorder) suspend(state string, w *witness) {
	if state == "" || len(w.notices) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.asking {
		if len(r.asking) < maxAsking {
			break
		}
		delete(r.asking, other)
	}
	w.peer, r.asking[state] = nil, w
}

func (r *Recorder) resume(state string) *witness {
	if state != "" {
		r.mu.Lock()
		defer r.mu.Unlock()
		if w := r.asking[state]; w != nil {
			delete(r.asking, state)
			return w
		}
	}
	return &witness{}
}

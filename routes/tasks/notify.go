package tasks

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// messageDelay is how long progress waits to be stored, so that a flood of it costs few writes.
const messageDelay = 100 * time.Millisecond

// peer is where the notifications of a task's steps go.
type peer struct{ *run }

// Send implements engine.Peer. Progress becomes the task's status message.
func (p peer) Send(m *protocol.Message) error {
	if m.Method == protocol.NoteProgress {
		p.setMessage(ProgressText(m.Params))
	}
	p.m.listeners.each(p.key.Name, func(req *engine.Request) { relay(req, *m) })
	return nil
}

// Noticed implements engine.NoticePeer.
func (p peer) Noticed(notice *engine.Notice) {
	p.m.listeners.each(p.key.Name, func(req *engine.Request) {
		if shown, ok := req.Peer.(engine.NoticePeer); ok {
			shown.Noticed(notice)
		}
	})
}

// ProgressText gives the params of a progress notification as one line.
func ProgressText(params protocol.Object) string {
	text := string(params.Get("progress"))
	if total := params.Get("total"); total != nil {
		text += " of " + string(total)
	}
	return protocol.Shorten(cmp.Or(params.Text("message"), text), maxMessageBytes)
}

func (r *run) setMessage(text string) {
	r.mu.Lock()
	due := r.message == ""
	r.message = text
	r.mu.Unlock()
	if due {
		r.m.afterFunc(messageDelay, r.writeMessage)
	}
}

// writeMessage leaves the message as it was if the write fails, or the task has moved on.
func (r *run) writeMessage() {
	r.mu.Lock()
	text := r.message
	r.message = ""
	r.mu.Unlock()
	if r.m.closed.Err() != nil {
		return
	}
	_, _ = r.records.update(r.m.closed, r.key, func(rec *record) error {
		if rec.Claim != r.claim || rec.ended() || rec.Failure != nil {
			return errNotOurs
		}
		rec.Message = text
		return nil
	})
}

// relay passes a notification on to a call that waits for the task, if that call wants it.
func relay(req *engine.Request, m protocol.Message) {
	switch token := req.Meta.Get(protocol.MetaProgressToken); {
	case m.Method == protocol.NoteProgress && token == nil:
		return
	case m.Method == protocol.NoteProgress:
		m.Params = m.Params.With(protocol.MetaProgressToken, token)
	case m.Method == protocol.NoteMessage && !req.LogLevel.Allows(protocol.LogLevel(m.Params.Text("level"))):
		return
	}
	_ = req.Peer.Send(&m) // if its client has left, the call finds out for itself
}

// listeners has the calls of this process that wait for a task, by its id. The zero value has none.
type listeners struct {
	mu     sync.Mutex // guards byTask
	byTask map[string][]*listener
}

type listener struct {
	// mu is held while the request is used, so that it never is once its call has ended. Req is then nil.
	mu  sync.Mutex
	req *engine.Request
}

func (all *listeners) add(id string, req *engine.Request) (remove func()) {
	if req.Peer == nil {
		return func() {}
	}
	l := &listener{req: req}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byTask == nil {
		all.byTask = map[string][]*listener{}
	}
	all.byTask[id] = append(slices.Clip(all.byTask[id]), l)
	return func() {
		l.mu.Lock()
		l.req = nil
		l.mu.Unlock()
		all.mu.Lock()
		defer all.mu.Unlock()
		all.byTask[id] = slices.DeleteFunc(slices.Clone(all.byTask[id]), func(other *listener) bool { return other == l })
		if len(all.byTask[id]) == 0 {
			delete(all.byTask, id)
		}
	}
}

func (all *listeners) each(id string, use func(*engine.Request)) {
	all.mu.Lock()
	waiting := all.byTask[id]
	all.mu.Unlock()
	for _, l := range waiting {
		l.mu.Lock()
		if l.req != nil {
			use(l.req)
		}
		l.mu.Unlock()
	}
}

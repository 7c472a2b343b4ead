package engine

import (
	"strconv"
	"sync"

	"mcpproxy/internal/protocol"
)

// progress is how far a call has said that it is.
type progress struct {
	mu       sync.Mutex
	reported bool
	value    float64
}

// advance reports whether a value may be sent, since the protocol has each one greater than the last.
func (p *progress) advance(raw protocol.Raw) bool {
	value, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || p.reported && value <= p.value {
		return false
	}
	p.reported, p.value = true, value
	return true
}

// Notify sends a notification to whom it is for, and does the protocol's bookkeeping.
func (r *Runner) Notify(method string, params, meta protocol.Object) error {
	switch method {
	case protocol.NoteProgress:
		token := r.Meta.Get(protocol.MetaProgressToken)
		if token == nil {
			return nil
		}
		// The lock is held through the send, so that concurrent steps' reports leave in the order they were judged.
		r.progress.mu.Lock()
		defer r.progress.mu.Unlock()
		if !r.progress.advance(params.Get("progress")) {
			return nil
		}
		params = params.With(protocol.MetaProgressToken, token)
	case protocol.NoteMessage:
		if !r.LogLevel.Allows(protocol.LogLevel(params.Text("level"))) {
			return nil
		}
	case protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged, protocol.NoteResourceUpdated:
		r.Announce(r.Ctx, Change{Method: method, URI: params.Text("uri")})
		return nil
	}
	if r.Peer == nil {
		return nil
	}
	if err := r.Peer.Send(redactNotification(r.Outbound(r.Invocation), method, params, meta)); err != nil {
		return ErrCallerLeft
	}
	return nil
}

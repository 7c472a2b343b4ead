package engine

import (
	"strconv"

	"mcpproxy/internal/protocol"
)

// Notify sends a notification to whom it is for, and does the protocol's bookkeeping.
func (r *Runner) Notify(method string, params, meta protocol.Object) error {
	switch method {
	case protocol.NoteProgress:
		token := r.Meta.Get(protocol.MetaProgressToken)
		if token == nil {
			return nil
		}
		// The lock is held through the send, so that concurrent steps' reports leave in the order they were judged.
		r.progressMu.Lock()
		defer r.progressMu.Unlock()
		value, err := strconv.ParseFloat(string(params.Get("progress")), 64)
		if err != nil || r.progress != nil && value <= *r.progress { // the protocol has each value greater than the last
			return nil
		}
		r.progress = &value
		params = params.With(protocol.MetaProgressToken, token)
	case protocol.NoteMessage:
		if !r.LogLevel.Allows(protocol.LogLevel(params.Text("level"))) {
			return nil
		}
	case protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged, protocol.NoteResourceUpdated:
		r.Announce(r.Ctx, Change{Method: method, URI: params.Text("uri"), Source: r.source()})
		return nil
	}
	if r.Peer != nil && r.Peer.Send(redactNotification(r.Outbound(r.Invocation), method, params, meta)) != nil && !r.Unattended {
		return ErrCallerLeft
	}
	return nil
}

// NotifyStatus reports a message that comes with no number, as progress of one more than the latest.
func (r *Runner) NotifyStatus(message string) error {
	next := 1
	r.progressMu.Lock()
	if r.progress != nil {
		next += int(*r.progress)
	}
	r.progressMu.Unlock()
	return r.Notify(protocol.NoteProgress, protocol.Object{}.With("progress", protocol.Int(next)).WithText("message", message), nil)
}

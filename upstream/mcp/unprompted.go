package mcp

import "mcpproxy/internal/protocol"

// isForOwner reports whether a message that belongs to no call is a log message or a custom notification for the
// session's owner. On one stream for all calls, what comes while some run may be theirs, and so is not.
func (s *session) isForOwner(m *protocol.Message) bool {
	if s.stateless || s.client.shared || m.IsRequest() || m.Method != protocol.NoteMessage && protocol.Reserved(m.Method) {
		return false
	}
	select {
	case <-s.ready:
	default:
		return false
	}
	if s.mux == nil {
		return true
	}
	table := &s.client.sessions
	table.mu.Lock()
	defer table.mu.Unlock()
	return s.users == 0 || s.users == 1 && s.watched.Load()
}

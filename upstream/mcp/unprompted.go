package mcp

import "mcpproxy/internal/protocol"

// isForOwner reports whether a message that was traced to no call goes to the session's owner. Only log messages and
// custom notifications do. Where all calls share one stream, none may be running, since the message could belong to one.
func (s *session) isForOwner(m *protocol.Message) bool {
	if s.stateless || s.client.shared || s.key.Owner == listReader || m.IsRequest() || m.Method != protocol.NoteMessage && protocol.Reserved(m.Method) {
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

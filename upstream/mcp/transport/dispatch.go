package transport

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// dispatch takes one line or event from the server, and reports whether it was a message, or an unreadable answer to a request.
// With a failure, the data lacks its middle.
func (m *Mux) dispatch(data []byte, failure error) (understood bool) {
	defer m.memory.endMessage()
	if failure != nil {
		return m.failUnreadable(data, failure)
	}
	batch := splitBatch(data)
	if batch == nil {
		return m.dispatchMessage(data)
	}
	for _, message := range batch {
		understood = m.dispatchMessage(message) || understood
	}
	return understood
}

func (m *Mux) dispatchMessage(data []byte) bool {
	var message protocol.Message
	if err := protocol.ParseUpstreamMessage(&message, data); err != nil {
		return m.failUnreadable(data, upstream.BadReply(0, "sent an answer that is not valid JSON-RPC", err))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.received++
	if message.IsResponse() && m.finishID(message.ID, message, nil) {
		return true
	}
	// This is how a server ends a subscription when there is no stream to close.
	if message.Method == protocol.NoteCancelled {
		if q := m.pending[string(message.Params.Get("requestId"))]; q != nil && q.x.Message.Method == protocol.MethodListen {
			m.finish(q, upstream.Unavailable("ended a subscription", nil))
			return true
		}
	}
	m.enqueue(cmp.Or(m.trace(&message), &m.untraced), &message, len(data))
	return true
}

// finishID ends the request that has this id with a reply or a failure, and reports whether it is in flight.
func (m *Mux) finishID(id protocol.Raw, reply protocol.Message, failure error) bool {
	q := m.pending[string(id)]
	if q == nil {
		m.removeRecent(string(id))
		return false
	}
	if failure == nil {
		q.memory.Take(m.memory.message, math.MaxInt)
	}
	q.x.Reply = reply
	m.finish(q, failure)
	return true
}

// trace gives the request that a notification or question is about, or nil if that can't be known.
func (m *Mux) trace(message *protocol.Message) *messageQueue {
	if id := message.Meta.Get(protocol.MetaSubscription); id != nil {
		if q := m.pending[string(id)]; q != nil && q.x.Message.Method == protocol.MethodListen {
			return q
		}
		return nil
	}
	switch message.Method {
	case protocol.NoteProgress:
		return m.pending[string(message.Params.Get(protocol.MetaProgressToken))]
	case "", protocol.MethodPing, protocol.NoteCancelled, protocol.NoteAcknowledged, protocol.NoteResourceUpdated,
		protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged:
		return nil
	case protocol.MethodListRoots:
		// Servers ask this by themselves, at no fixed time after they start, and some take the answer in place of the
		// folders that the operator allowed. A call that happens to be in flight must not get to give it.
		return nil
	}
	if message.Meta.Get(protocol.MetaRelatedTask) != nil {
		for _, q := range m.pending {
			if q.x.AwaitsTaskOf(message) {
				return q
			}
		}
		return nil
	}
	if m.inQuietPeriod() {
		m.quietUntil = time.Now().Add(QuietPeriod)
		return nil
	}
	if m.calls != 1 {
		return nil
	}
	for _, q := range m.pending {
		switch ticket := q.x.Ticket; {
		case ticket == nil || m.mayServeOtherOwner(ticket.caller.Owner):
		case m.mayServeOtherClient(ticket.caller):
			m.droppedUntraced = m.droppedUntraced || message.Method != protocol.NoteMessage
		default:
			return q
		}
	}
	return nil
}

var (
	// callStart is the start of a request or notification, whose id would be the server's own.
	callStart = regexp.MustCompile(`^\{(\s*"(jsonrpc|id)"\s*:[^,]*,)*\s*"(method|params)"`)
	// idAtEnd finds an id that follows the result, which is where the TypeScript SDK puts it.
	idAtEnd = regexp.MustCompile(`"jsonrpc"\s*:\s*"2\.0"\s*,\s*"id"\s*:\s*(\d+)\s*\}\s*$|"id"\s*:\s*(\d+)\s*,\s*"jsonrpc"\s*:\s*"2\.0"\s*\}\s*$`)
)

// failUnreadable fails the request that an unreadable answer was for. Data may lack its middle.
// It reports whether it found one.
func (m *Mux) failUnreadable(data []byte, failure error) bool {
	const margin = 128
	head := data[:min(len(data), margin)]
	if !bytes.HasPrefix(head, []byte("{")) || callStart.Match(head) {
		return false
	}
	var id protocol.Raw
	if found := idAtEnd.FindSubmatch(data[max(len(data)-margin, 0):]); found != nil {
		id = bytes.Join(found[1:], nil)
	} else if bytes.Contains(head, []byte(`"jsonrpc"`)) || bytes.Contains(head, []byte(`"result"`)) {
		// Without either key it is more likely a line of the server's own log.
		id = protocol.FindID(data)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.finishID(id, protocol.Message{}, failure)
}

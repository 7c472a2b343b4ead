package server

import (
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// hub has this replica's listening streams. The zero value has none.
type hub struct {
	mu  sync.Mutex // guards the maps, and every listener's wants and pending
	all map[*listener]struct{}
	// bySession has the one stream of each legacy session that has one.
	bySession map[string]*listener
}

// listener is a stream that hears of changes. A slow one costs little: a change that is already pending is not added again.
type listener struct {
	// session is empty for subscriptions/listen.
	session string
	wants   map[routes.Change]bool
	pending []routes.Change
	// wake has a token while there is something pending, and is closed to end the stream.
	wake chan struct{}
}

func newListener(session string, wants []routes.Change) *listener {
	l := &listener{session: session, wants: map[routes.Change]bool{}, wake: make(chan struct{}, 1)}
	for _, change := range wants {
		l.wants[change] = true
	}
	return l
}

func listChanges() []routes.Change {
	return []routes.Change{{Method: protocol.NoteToolsChanged}, {Method: protocol.NotePromptsChanged}, {Method: protocol.NoteResourcesChanged}}
}

// add reports false if there are too many streams. A session's new stream replaces its old one, because
// a message must go to only one.
func (h *hub) add(l *listener, limit int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.all == nil {
		h.all, h.bySession = map[*listener]struct{}{}, map[string]*listener{}
	}
	h.drop(h.bySession[l.session])
	if len(h.all) >= limit {
		return false
	}
	if h.all[l] = struct{}{}; l.session != "" {
		h.bySession[l.session] = l
	}
	return true
}

func (h *hub) drop(l *listener) {
	if _, ok := h.all[l]; ok {
		delete(h.all, l)
		delete(h.bySession, l.session)
		close(l.wake)
	}
}

func (h *hub) remove(l *listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(l)
}

func (h *hub) end(session string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(h.bySession[session])
}

func (h *hub) broadcast(change routes.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.all {
		if l.wants[change] && !slices.Contains(l.pending, change) {
			l.pending = append(l.pending, change)
			select {
			case l.wake <- struct{}{}:
			default:
			}
		}
	}
}

func (h *hub) take(l *listener) []routes.Change {
	h.mu.Lock()
	defer h.mu.Unlock()
	pending := l.pending
	l.pending = nil
	return pending
}

package server

import (
	"maps"
	"slices"
	"sync"

	"mcpproxy/routes"
)

// hub has this replica's listening streams. The zero value has none.
type hub struct {
	mu  sync.Mutex // guards the maps, and every listener's wants and pending
	all map[*listener]struct{}
	// bySession has the one stream of each legacy session that has one.
	bySession map[string]*listener
	byChange  map[routes.Change]map[*listener]struct{}
}

// listener is a stream that hears of changes. A slow one costs little: a change that is already pending is not added again.
type listener struct {
	// session is empty for subscriptions/listen.
	session string
	owner   routes.Owner
	wants   []routes.Change
	pending []routes.Change
	// wake has a token while there is something pending, and is closed to end the stream.
	wake chan struct{}
}

// add gives nil if there are too many streams. A session's new stream replaces its old one, because
// a message must go to only one.
func (h *hub) add(session string, owner routes.Owner, wants []routes.Change, limit int) *listener {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.all == nil {
		h.all, h.bySession, h.byChange = map[*listener]struct{}{}, map[string]*listener{}, map[routes.Change]map[*listener]struct{}{}
	}
	h.drop(h.bySession[session])
	if len(h.all) >= limit {
		return nil
	}
	l := &listener{session: session, owner: owner, wake: make(chan struct{}, 1)}
	h.all[l] = struct{}{}
	if session != "" {
		h.bySession[session] = l
	}
	for _, change := range wants {
		h.follow(l, change)
	}
	return l
}

func (h *hub) follow(l *listener, change routes.Change) {
	if h.byChange[change] == nil {
		h.byChange[change] = map[*listener]struct{}{}
	}
	if _, already := h.byChange[change][l]; !already {
		h.byChange[change][l], l.wants = struct{}{}, append(l.wants, change)
	}
}

func (h *hub) unfollow(l *listener, change routes.Change) {
	delete(h.byChange[change], l)
	if len(h.byChange[change]) == 0 {
		delete(h.byChange, change)
	}
}

func (h *hub) drop(l *listener) {
	if _, ok := h.all[l]; !ok {
		return
	}
	for _, change := range l.wants {
		h.unfollow(l, change)
	}
	delete(h.all, l)
	delete(h.bySession, l.session)
	close(l.wake)
}

// remove reports whether the stream followed any resource.
func (h *hub) remove(l *listener) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(l)
	return followsResources(l.wants)
}

func followsResources(wants []routes.Change) bool {
	return slices.ContainsFunc(wants, func(change routes.Change) bool { return change.URI != "" })
}

func (h *hub) end(session string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(h.bySession[session])
}

// want starts or stops a change for a session's stream, and reports whether that is on this replica.
func (h *hub) want(session string, change routes.Change, on bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch l := h.bySession[session]; {
	case l == nil:
	case on:
		h.follow(l, change)
	default:
		h.unfollow(l, change)
		l.wants = slices.DeleteFunc(l.wants, func(other routes.Change) bool { return other == change })
	}
	return h.bySession[session] != nil
}

// wanted gives every change that some stream listens for.
func (h *hub) wanted() []routes.Change {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.byChange))
}

// followed gives the URIs that each owner's streams listen for, sorted.
func (h *hub) followed() map[routes.Owner][]string {
	h.mu.Lock()
	defer h.mu.Unlock()
	uris := map[routes.Owner][]string{}
	for change, listeners := range h.byChange {
		if change.URI == "" {
			continue
		}
		for l := range listeners {
			uris[l.owner] = append(uris[l.owner], change.URI)
		}
	}
	for owner, list := range uris {
		slices.Sort(list)
		uris[owner] = slices.Compact(list)
	}
	return uris
}

// broadcast tells the streams that listen for a change, and that it concerns. Nil concerns all.
func (h *hub) broadcast(change routes.Change, concerns func(routes.Owner) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.byChange[change] {
		if (concerns == nil || concerns(l.owner)) && !slices.Contains(l.pending, change) {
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

func (h *hub) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.all)
}

// Package subscriptions knows which of a replica's listening streams want to hear of which changes, and keeps upstreams
// subscribed to the resources among them.
package subscriptions

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
	"mcpproxy/upstream"
)

// Streams is the listening streams of one replica.
type Streams struct {
	tables  *routes.Current
	closing <-chan struct{}
	// syncing lets one pass over the upstreams run at a time. It is a channel, so that a shutdown need not wait for it.
	syncing chan struct{}
	// syncsAsked counts the requests for a pass, and syncsCovered is how many of them had come when the latest pass began.
	syncsAsked, syncsCovered atomic.Int64
	// counted shares the streams out among callers.
	counted budget.Counter

	mu  sync.Mutex // guards the maps, and every Stream's wants, pending and notices
	all map[*Stream]struct{}
	// bySession has the one stream of each legacy session that has one.
	bySession map[string]*Stream
	// byOwner has the same streams as bySession.
	byOwner  map[routes.Owner]map[*Stream]struct{}
	byChange map[routes.Change]map[*Stream]struct{}
	// subscribed counts the streams that need each subscription, and unsynced is what upstreams have yet to be told.
	subscribed map[upstream.Subscription]int
	unsynced   upstream.SubscriptionChanges
}

// Stream is one client's wish to hear of changes. A slow one costs little: a change that is pending is not added again.
type Stream struct {
	// Wake has a token while changes are pending, and is closed to end the stream.
	Wake chan struct{}
	// session is empty for subscriptions/listen.
	session string
	owner   routes.Owner
	// sandbox is the one that its client named, or "".
	sandbox string
	wants   []routes.Change
	pending []routes.Change
	// notices wait to be sent, and take queuedBytes. FellBehind means that the stream was ended for having too many.
	notices     []*routes.Notice
	queuedBytes int
	FellBehind  atomic.Bool
}

func (s *Stream) add(change routes.Change) {
	if !slices.Contains(s.pending, change) {
		s.pending = append(s.pending, change)
		s.wake()
	}
}

func (s *Stream) wake() {
	select {
	case s.Wake <- struct{}{}:
	default:
	}
}

// New makes an empty set of streams. Once closing is closed, nothing waits for its turn to update upstreams.
func New(tables *routes.Current, closing <-chan struct{}) *Streams {
	return &Streams{
		tables: tables, closing: closing, syncing: make(chan struct{}, 1),
		all: map[*Stream]struct{}{}, bySession: map[string]*Stream{}, byChange: map[routes.Change]map[*Stream]struct{}{},
		byOwner:    map[routes.Owner]map[*Stream]struct{}{},
		subscribed: map[upstream.Subscription]int{}, unsynced: upstream.SubscriptionChanges{Wanted: map[upstream.Subscription]bool{}},
	}
}

// Open adds a stream, unless there are limit already, and waits until upstreams report on its resources. Close must follow.
// A session's new stream ends its old one, because a message must go to only one.
func (s *Streams) Open(session string, owner routes.Owner, sandboxName string, wants []routes.Change, limit int) (*Stream, *protocol.Error) {
	stream := &Stream{session: session, owner: owner, sandbox: sandboxName, Wake: make(chan struct{}, 1)}
	s.mu.Lock()
	s.remove(s.bySession[session])
	if !s.counted.Acquire(owner.Caller, limit) {
		s.mu.Unlock()
		return nil, protocol.Busy("The server holds as many listening streams as it may for this caller (server.limits.sessions)")
	}
	s.all[stream] = struct{}{}
	if session != "" {
		s.bySession[session] = stream
		if s.byOwner[owner] == nil {
			s.byOwner[owner] = map[*Stream]struct{}{}
		}
		s.byOwner[owner][stream] = struct{}{}
	}
	for _, change := range wants {
		s.index(stream, change)
	}
	s.mu.Unlock()
	if hasResources(wants) {
		s.SyncUpstreams()
	}
	return stream, nil
}

// Close removes a stream, and the upstream subscriptions that only it needed.
func (s *Streams) Close(stream *Stream) {
	s.mu.Lock()
	s.remove(stream)
	hadResources := hasResources(stream.wants)
	s.mu.Unlock()
	if hadResources {
		s.SyncUpstreams()
	}
}

// EndSession ends a session's stream, if this replica has it.
func (s *Streams) EndSession(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(s.bySession[session])
}

// SetSubscribed starts or stops a resource's updates on a session's stream, if this replica has it.
// Upstreams are told in the background.
func (s *Streams) SetSubscribed(session, uri string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stream, change := s.bySession[session], Updated(uri)
	switch {
	case stream == nil:
		return
	case on:
		s.index(stream, change)
	default:
		s.unindex(stream, change)
		stream.wants = slices.DeleteFunc(stream.wants, func(other routes.Change) bool { return other == change })
	}
	go s.SyncUpstreams()
}

func (s *Streams) index(stream *Stream, change routes.Change) {
	if s.byChange[change] == nil {
		s.byChange[change] = map[*Stream]struct{}{}
	}
	if _, already := s.byChange[change][stream]; !already {
		s.byChange[change][stream] = struct{}{}
		stream.wants = append(stream.wants, change)
		s.countSubscription(stream, change, 1)
	}
}

func (s *Streams) unindex(stream *Stream, change routes.Change) {
	if _, indexed := s.byChange[change][stream]; !indexed {
		return
	}
	s.countSubscription(stream, change, -1)
	delete(s.byChange[change], stream)
	if len(s.byChange[change]) == 0 {
		delete(s.byChange, change)
	}
}

func (s *Streams) countSubscription(stream *Stream, change routes.Change, n int) {
	if change.URI == "" {
		return
	}
	subscription := upstream.Subscription{Owner: stream.owner, URI: change.URI}
	s.subscribed[subscription] += n
	s.unsynced.Wanted[subscription] = s.subscribed[subscription] > 0
	if s.subscribed[subscription] == 0 {
		delete(s.subscribed, subscription)
	}
}

func (s *Streams) remove(stream *Stream) {
	if _, ok := s.all[stream]; !ok {
		return
	}
	for _, change := range stream.wants {
		s.unindex(stream, change)
	}
	delete(s.all, stream)
	s.counted.Release(stream.owner.Caller)
	delete(s.bySession, stream.session)
	delete(s.byOwner[stream.owner], stream)
	if len(s.byOwner[stream.owner]) == 0 {
		delete(s.byOwner, stream.owner)
	}
	close(stream.Wake)
}

// Broadcast wakes the streams that want a change. Concerns, unless nil, chooses among them.
func (s *Streams) Broadcast(change routes.Change, concerns func(routes.Owner) bool) {
	source := change.Source
	change.Source = sandbox.Source{} // as streams want it
	s.mu.Lock()
	defer s.mu.Unlock()
	for stream := range s.byChange[change] {
		if source.Reaches(stream.sandbox) && (concerns == nil || concerns(stream.owner)) {
			stream.add(change)
		}
	}
}

// Relay is Broadcast for an upstream's change. The update of a resource also goes to the streams that want one above it.
func (s *Streams) Relay(change routes.Change, concerns func(routes.Owner) bool) {
	if change.URI == "" {
		s.Broadcast(change, concerns)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, wanted := range protocol.Enclosing(change.URI) {
		for stream := range s.byChange[Updated(wanted)] {
			switch {
			case concerns != nil && !concerns(stream.owner):
			case len(stream.pending) < MaxResources:
				stream.add(change)
			default: // a slow client is told only that the folder has changed
				stream.add(Updated(wanted))
			}
		}
	}
}

// TableReplaced broadcasts what differs between two tables, and subscribes the new one's upstreams in the background.
func (s *Streams) TableReplaced(old, table *routes.Table) {
	s.mu.Lock()
	wanted := slices.Collect(maps.Keys(s.byChange))
	s.unsynced.Complete = true // a URI may now come from another upstream
	s.mu.Unlock()
	if hasResources(wanted) {
		go s.SyncUpstreams()
	}
	for _, change := range wanted {
		if table.Differs(old, change) {
			s.Broadcast(change, nil)
		}
	}
}

// TakePending gives the changes that a stream has not yet sent, and forgets them.
func (s *Streams) TakePending(stream *Stream) []routes.Change {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := stream.pending
	stream.pending = nil
	return pending
}

// Len counts the streams.
func (s *Streams) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.all)
}

// syncWait is how long a subscription waits to take effect on an upstream. One that takes longer does so later.
const syncWait = 2 * time.Second

// SyncUpstreams subscribes upstreams to exactly the resources that streams want. Calls that come during a pass share the next.
func (s *Streams) SyncUpstreams() {
	request := s.syncsAsked.Add(1)
	select {
	case s.syncing <- struct{}{}:
		defer func() { <-s.syncing }()
	case <-s.closing:
		return
	}
	if s.syncsCovered.Load() >= request {
		return
	}
	s.syncsCovered.Store(s.syncsAsked.Load())
	ctx, cancel := context.WithTimeout(context.Background(), syncWait)
	defer cancel()
	changes := s.takeUnsynced() // first, so that the table is at least as new as the one that they are for
	table := s.tables.Acquire()
	defer table.Release()
	table.ChangeSubscriptions(ctx, changes)
}

func (s *Streams) takeUnsynced() upstream.SubscriptionChanges {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.unsynced
	s.unsynced = upstream.SubscriptionChanges{Wanted: map[upstream.Subscription]bool{}}
	if changes.Complete {
		for subscription := range s.subscribed {
			changes.Wanted[subscription] = true
		}
	}
	return changes
}

func hasResources(wants []routes.Change) bool {
	return slices.ContainsFunc(wants, func(change routes.Change) bool { return change.URI != "" })
}

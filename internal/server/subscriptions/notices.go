package subscriptions

import "mcpproxy/routes"

const (
	// MaxQueuedBytes bounds the notices that wait for one stream.
	MaxQueuedBytes = 4 << 20
	// noticeOverhead is about what a notice takes beside its params.
	noticeOverhead = 128
)

// Deliver queues a notice for the streams that it is addressed to: a legacy session's, and a modern one that asked for it.
// A stream that has no room for it is ended, so that its client knows that it has missed some. Deliver counts those.
func (s *Streams) Deliver(notice *routes.Notice) (ended int) {
	queue := func(stream *Stream) {
		if notice.IsFor(routes.Caller{ID: stream.owner.Caller}) && notice.Source.Reaches(stream.sandbox) && !s.queue(stream, notice) {
			ended++
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stream := range s.bySession {
		queue(stream)
	}
	for stream := range s.byChange[routes.Change{Method: notice.Method}] {
		queue(stream)
	}
	return ended
}

// DeliverTo is Deliver for the legacy sessions of one owner.
func (s *Streams) DeliverTo(owner routes.Owner, notice *routes.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for stream := range s.byOwner[owner] {
		s.queue(stream, notice)
	}
}

// queue reports false if it had to end the stream. The caller holds the lock.
func (s *Streams) queue(stream *Stream, notice *routes.Notice) bool {
	size := len(notice.Params) + len(notice.Meta) + noticeOverhead
	if stream.queuedBytes+size > MaxQueuedBytes {
		stream.FellBehind.Store(true)
		stream.notices = nil
		s.remove(stream)
		return false
	}
	stream.notices, stream.queuedBytes = append(stream.notices, notice), stream.queuedBytes+size
	stream.wake()
	return true
}

// TakeNotices gives the notices that a stream has not yet sent, in order, and forgets them.
func (s *Streams) TakeNotices(stream *Stream) []*routes.Notice {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := stream.notices
	stream.notices, stream.queuedBytes = nil, 0
	return notices
}

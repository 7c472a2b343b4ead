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
	size := len(notice.Params) + len(notice.Meta) + noticeOverhead
	queue := func(stream *Stream) {
		switch {
		case !notice.IsFor(routes.Caller{ID: stream.owner.Caller}):
		case stream.queuedBytes+size > MaxQueuedBytes:
			stream.FellBehind.Store(true)
			stream.notices = nil
			s.remove(stream)
			ended++
		default:
			stream.notices, stream.queuedBytes = append(stream.notices, notice), stream.queuedBytes+size
			stream.wake()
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

// TakeNotices gives the notices that a stream has not yet sent, in order, and forgets them.
func (s *Streams) TakeNotices(stream *Stream) []*routes.Notice {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := stream.notices
	stream.notices, stream.queuedBytes = nil, 0
	return notices
}

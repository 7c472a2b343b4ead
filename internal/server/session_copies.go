package server

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/store"
)

const (
	// endedMark takes the place of an ended session's copy, so that a read which was under way can't bring it back.
	endedMark = "ended"
	// endedMarkTTL outlasts any such read.
	endedMarkTTL = time.Minute
)

// sessionCopies has the sessions that this replica has lately seen in Redis, so that they go on while Redis is out of
// reach. A nil one, for any other store, keeps nothing. Errors of its memory are ignored: they only cost a copy.
type sessionCopies struct {
	redis  *store.Redis
	memory *store.Memory
	space  store.Space
	// recoveries is Redis.Recoveries as it was when the copies were made.
	recoveries atomic.Int64
}

func newSessionCopies(shared store.Store) *sessionCopies {
	redis, ok := shared.(*store.Redis)
	if !ok {
		return nil
	}
	memory := store.NewMemory(time.Now)
	return &sessionCopies{redis: redis, memory: memory, space: memory.Space("sessions", store.Bounds{})}
}

// resize gives the copies the room that sessions would have without Redis.
func (c *sessionCopies) resize(limits *config.Limits) {
	if c != nil {
		bounds := sessionBounds(limits)
		bounds.Evict = true
		c.memory.Space("sessions", bounds)
	}
}

func (c *sessionCopies) close() {
	if c != nil {
		_ = c.memory.Close()
	}
}

// touch gives a session's copy or its mark, and starts its idle time again.
func (c *sessionCopies) touch(ctx context.Context, id string, ttl time.Duration) []byte {
	// During an outage this replica does not hear of the sessions that end, so no copy is good for the next one.
	if now := c.redis.Recoveries(); c.recoveries.Load() != now {
		_ = c.space.ClearAll(ctx)
		c.recoveries.Store(now)
	}
	data, _ := c.space.Touch(ctx, store.Key{Group: id}, ttl)
	return data
}

// find gives a session as it was last seen, or nil.
func (c *sessionCopies) find(ctx context.Context, id string, ttl time.Duration) []byte {
	if c == nil {
		return nil
	}
	if data := c.touch(ctx, id, ttl); string(data) != endedMark {
		return data
	}
	return nil
}

// keep records what Redis has for a session.
func (c *sessionCopies) keep(ctx context.Context, s *session, data []byte) {
	if c == nil {
		return
	}
	if old := c.touch(ctx, s.id, s.ttl); !bytes.Equal(old, data) && string(old) != endedMark {
		_, _ = c.space.Swap(ctx, s.key(), old, data, s.ttl)
	}
}

// end drops a session's copy for good.
func (c *sessionCopies) end(id string) {
	if c != nil {
		_ = c.space.Set(context.Background(), store.Key{Group: id}, []byte(endedMark), endedMarkTTL)
	}
}

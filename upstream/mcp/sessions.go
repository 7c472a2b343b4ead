package mcp

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/upstream"
	"mcpproxy/upstream/mcp/transport"
)

const (
	maxSessions = 1024
	sessionIdle = 10 * time.Minute
)

func (c *Client) keyOf(call *upstream.Call) transport.SessionKey {
	key := c.connector.keyOf(call)
	if !c.shared {
		key.Owner = call.Owner
	}
	return key
}

// EndSessions ends every session and process of an owner.
func (c *Client) EndSessions(owner upstream.Owner) {
	for _, s := range c.sessions.owned() {
		if s.key.Owner == owner {
			c.sessions.drop(s)
		}
	}
}

// sessionTable holds the legacy sessions, or the processes, of one upstream.
type sessionTable struct {
	client *Client
	limit  int
	idle   time.Duration

	mu    sync.Mutex
	byKey map[transport.SessionKey]*session
}

// acquire gives a call's session once its handshake is over, and starts it if need be.
func (t *sessionTable) acquire(ctx context.Context, key transport.SessionKey, header http.Header) (*session, error) {
	s, err := t.join(key, header)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.ready:
		err = s.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

func (t *sessionTable) join(key transport.SessionKey, header http.Header) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byKey[key]
	if s == nil {
		if len(t.byKey) >= t.limitFor(key.Owner.Caller) && !t.evict(key.Owner) {
			return nil, upstream.Unavailable(fmt.Sprintf("has %d sessions or processes in use, which is the limit for this caller", len(t.byKey)), nil)
		}
		s = newSession(t.client, key, header)
		// It opens on a goroutine of its own, so that a caller who leaves does not fail the handshake for the others.
		if !t.client.spawn(func() { t.client.connector.run(s) }) {
			return nil, upstream.Closed()
		}
		t.byKey[key] = s
	}
	s.users++
	return s, nil
}

// limitFor gives how many sessions there may be once a caller has one more. The table is locked.
func (t *sessionTable) limitFor(caller string) int {
	var held int64
	for key := range t.byKey {
		if caller != "" && key.Owner.Caller == caller {
			held++
		}
	}
	return int(budget.Ceiling(int64(t.limit), held+1))
}

func (t *sessionTable) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byKey)
}

// release ends one use of a session that was acquired.
func (s *session) release() {
	if s.stateless {
		return
	}
	t, now := &s.client.sessions, time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users--
	s.lastUsed = now
	if s.retired && s.users == 0 {
		s.cancel()
	}
}

// evict ends the session that has been unused for longest, of this owner's if it has any. It reports false if all are in use.
func (t *sessionTable) evict(owner upstream.Owner) bool {
	var oldest *session
	for _, s := range t.byKey {
		switch own := s.key.Owner == owner; {
		case s.users > 0:
		case oldest == nil, own && oldest.key.Owner != owner:
			oldest = s
		case own == (oldest.key.Owner == owner) && s.lastUsed.Before(oldest.lastUsed):
			oldest = s
		}
	}
	if oldest != nil {
		t.client.log.WarnLimited("ended the longest unused session or process, to make room for another", "", nil)
		t.remove(oldest)
	}
	return oldest != nil
}

// expire ends a session that has been idle for too long. It gives the time until that is next worth checking.
func (t *sessionTable) expire(s *session) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.users == 0 {
		if left := t.idle - time.Since(s.lastUsed); left > 0 {
			return left
		}
		t.remove(s)
	}
	return t.idle
}

// drop ends a session, so that the next call starts a new one.
func (t *sessionTable) drop(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(s)
}

// retire has the next call start a new session, and ends this one once its calls have.
func (t *sessionTable) retire(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey[s.key] == s {
		delete(t.byKey, s.key)
	}
	s.retired = true
	if s.users == 0 {
		s.cancel()
	}
}

// dropKey is drop for the session of a key, if there is one.
func (t *sessionTable) dropKey(key transport.SessionKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.byKey[key]; s != nil {
		t.remove(s)
	}
}

func (c *Client) runsLegacyProcesses() bool {
	return c.connector.multiplexes() && c.era.get() == eraLegacy
}

// hasOwner reports whether a session is one owner's alone. The zero owner's is if it is a legacy process other than the watcher's.
func (s *session) hasOwner() bool {
	c := s.client
	return s.key.Owner != (upstream.Owner{}) || c.runsLegacyProcesses() && s.key.Capabilities != c.keyOf(&upstream.Call{Client: c.watcherClient()}).Capabilities
}

// owned gives the sessions that have an owner.
func (t *sessionTable) owned() (sessions []*session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byKey {
		if s.hasOwner() {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

func (t *sessionTable) remove(s *session) {
	if t.byKey[s.key] == s {
		delete(t.byKey, s.key)
	}
	s.cancel()
}

package upstream

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
)

const (
	maxSessions = 1024
	sessionIdle = 10 * time.Minute
	// maxCapabilityBytes bounds what a legacy session keeps of a client's capabilities.
	maxCapabilityBytes = 2 << 10
)

// Owner is whom a session or process belongs to: a caller who authenticated, or an anonymous client's session.
// The zero value is all other clients, and the proxy itself.
type Owner struct{ Caller, Session string }

// DiffersByRequest reports whether a header differs on every request, and so says nothing of who sends it.
func DiffersByRequest(name string) bool {
	switch http.CanonicalHeaderKey(name) {
	case "X-Request-Id", "X-Correlation-Id", "Traceparent", "Tracestate", "Baggage":
		return true
	}
	return false
}

// sessionKey is all that a server could tell two callers apart by. Calls share a session only if theirs are equal.
type sessionKey struct {
	owner                Owner
	header, capabilities string
	// lane tells apart the processes of one caller.
	lane int
}

func (c *mcpClient) keyOf(call *Call) sessionKey {
	key := sessionKey{owner: call.Owner, capabilities: childCapabilities}
	if c.shared {
		key.owner = Owner{}
	}
	if c.children == nil {
		header := call.Header
		if call.Identity != nil {
			header = call.Identity
		}
		key.header = headerKey(header, DiffersByRequest)
		key.capabilities = sessionCapabilities(call.Client)
	}
	return key
}

// sessionCapabilities spells a client's capabilities in one way. Of too many, it keeps the questions that the client takes.
func sessionCapabilities(client protocol.Client) string {
	capabilities := declared(client.Capabilities)
	if len(capabilities) > maxCapabilityBytes {
		all, _ := protocol.ParseObject(capabilities)
		capabilities = all.Filter(func(name string) bool {
			return slices.Contains(protocol.QuestionCapabilities(), name) && len(all.Get(name)) < maxCapabilityBytes/4
		}).Raw()
	}
	if len(capabilities) > len("{}") {
		_ = capabilities.Canonicalize() // a failure leaves it as it was
	}
	return string(capabilities)
}

// sessionTable holds the legacy sessions, or the processes, of one upstream.
type sessionTable struct {
	limit int
	idle  time.Duration

	mu    sync.Mutex
	byKey map[sessionKey]*session
}

// acquire gives a call's session once its handshake is over, and starts it if need be.
func (t *sessionTable) acquire(ctx context.Context, c *mcpClient, key sessionKey, header http.Header) (*session, error) {
	s, err := t.join(c, key, header)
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
		t.release(s)
		return nil, err
	}
	return s, nil
}

func (t *sessionTable) join(c *mcpClient, key sessionKey, header http.Header) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byKey[key]
	if s == nil {
		if len(t.byKey) >= t.limit && !t.evict(key.owner) {
			return nil, unavailable(fmt.Sprintf("has %d sessions or processes in use, which is the limit", t.limit), nil)
		}
		if s = newSession(c, key, header); !c.spawn(s.live) {
			return nil, errClosed()
		}
		t.byKey[key] = s
	}
	s.users++
	return s, nil
}

func (t *sessionTable) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byKey)
}

func (t *sessionTable) release(s *session) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users--
	s.lastUsed = now
}

// evict ends the session that has been unused for longest, of the asker's own if it has any. It reports false if all are in use.
func (t *sessionTable) evict(asker Owner) bool {
	var oldest *session
	for _, s := range t.byKey {
		switch own := s.key.owner == asker; {
		case s.users > 0:
		case oldest == nil, own && oldest.key.owner != asker:
			oldest = s
		case own == (oldest.key.owner == asker) && s.lastUsed.Before(oldest.lastUsed):
			oldest = s
		}
	}
	if oldest != nil {
		oldest.client.warn("ended the longest unused session or process, to make room for another", "", nil)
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

// owned gives the sessions that have an owner.
func (t *sessionTable) owned() (sessions []*session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, s := range t.byKey {
		if key.owner != (Owner{}) {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

// dropAll ends every session of an owner.
func (t *sessionTable) dropAll(gone Owner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, s := range t.byKey {
		if key.owner == gone {
			t.remove(s)
		}
	}
}

func (t *sessionTable) remove(s *session) {
	if t.byKey[s.key] == s {
		delete(t.byKey, s.key)
	}
	s.cancel()
}

package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// longestRetryAfter bounds the wait of a call that has no deadline.
const longestRetryAfter = time.Minute

// Retrier decides whether one call is tried again.
type Retrier struct {
	// Left is how many more tries it may have.
	Left int
	// Timeout is what one try may take, or 0.
	Timeout time.Duration
	// Repeatable means that the request may be sent twice. Otherwise only one that never left is tried again.
	Repeatable bool
	pause      wait.Backoff
}

// Again reports whether a try's outcome is worth another, and if so waits until that is due. Resp may be nil.
func (r *Retrier) Again(ctx context.Context, resp *upstream.HTTPResponse, err error) bool {
	if r.Left <= 0 {
		return false
	}
	// asked is the pause that the upstream wants, and needed the time that must be left after it.
	var asked, needed time.Duration
	switch failure, failed := errors.AsType[*upstream.Error](err); {
	case failed && (failure.Unsent || failure.Transient && r.Repeatable):
		if failure.Code == protocol.CodeTimeout {
			needed = r.Timeout
		}
	case err == nil && resp != nil && r.Repeatable && TransientStatus(resp.Status):
		asked = upstream.RetryAfter(resp.Header)
	default:
		return false
	}
	r.Left--
	delay, room := asked+r.pause.After(0), longestRetryAfter
	if deadline, ok := ctx.Deadline(); ok {
		room = time.Until(deadline) - needed
	}
	// The upstream's own answer tells the caller more than a timeout would.
	return delay < room && wait.Sleep(ctx, delay)
}

// TransientStatus reports whether a status says that the same request may succeed later.
func TransientStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// outcomeUnknown reports whether a try failed in a way that leaves open if the request was carried out.
func outcomeUnknown(resp *upstream.HTTPResponse, err error) bool {
	if err != nil {
		return !upstream.Unsent(err)
	}
	return resp.Status == http.StatusBadGateway || resp.Status == http.StatusGatewayTimeout
}

// noteEarlierTry marks the last outcome of a write, of which an earlier try may have succeeded.
func noteEarlierTry(resp *upstream.HTTPResponse, err error) {
	if failure, ok := errors.AsType[*upstream.Error](err); ok && failure.Unsent {
		failure.Reason, failure.Unsent = failure.Reason+upstream.EarlierTryNote, false
	} else if err == nil {
		resp.EarlierTry = true
	}
}

// preventReplay keeps net/http from sending a request twice on its own, as it does with any that has one of these
// headers when a reused connection breaks. It knows them only by their canonical spelling.
func preventReplay(header http.Header) {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := header[name]; ok {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

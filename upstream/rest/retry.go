package rest

import (
	"context"
	"errors"
	"net/http"
	"strconv"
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
		asked = retryAfter(resp.Header.Get("Retry-After"))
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

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 16); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	date, _ := http.ParseTime(value) // the zero time asks for no wait
	return min(max(time.Until(date), 0), 24*time.Hour)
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

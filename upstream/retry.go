package upstream

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
)

// longestRetryAfter bounds the wait of a call that has no deadline.
const longestRetryAfter = time.Minute

// retrier decides whether one call is tried again.
type retrier struct {
	left int
	// timeout is what one try may take, or 0.
	timeout time.Duration
	// repeatable means that the request may be sent twice.
	repeatable bool
	pause      backoff
}

// again reports whether a try's outcome is worth another, and if so waits until that is due. Resp may be nil.
func (r *retrier) again(ctx context.Context, resp *HTTPResponse, err error) bool {
	if r.left <= 0 {
		return false
	}
	var asked, needed time.Duration
	if err != nil {
		failure, ok := errors.AsType[*Error](err)
		if !ok || !failure.unsent && (!failure.passing || !r.repeatable) {
			return false
		}
		if failure.Code == protocol.CodeTimeout {
			needed = r.timeout
		}
	} else if resp != nil && r.repeatable && passingStatus(resp.Status) {
		asked = retryAfter(resp.Header.Get("Retry-After"))
	} else {
		return false
	}
	r.left--
	wait, room := asked+r.pause.after(0), longestRetryAfter
	if deadline, ok := ctx.Deadline(); ok {
		room = time.Until(deadline) - needed
	}
	// The upstream's own answer tells the caller more than a timeout would.
	return wait < room && sleep(ctx, wait)
}

func passingStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

func retryAfter(value string) time.Duration {
	const day = 24 * time.Hour
	if seconds, err := strconv.ParseUint(value, 10, 16); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	date, _ := http.ParseTime(value) // the zero time asks for no wait
	return min(max(time.Until(date), 0), day)
}

// Repeatable reports whether the request may be sent twice.
func (req *HTTPRequest) Repeatable() bool {
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut, http.MethodDelete, "QUERY":
		return !req.Once
	}
	return req.Idempotent
}

// Reads reports whether a method is one that changes nothing.
func Reads(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == "QUERY"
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

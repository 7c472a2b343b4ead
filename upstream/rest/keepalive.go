package rest

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// keepAliveTransport drops idle connections before the server does, if that says when in a Keep-Alive header. A request
// that meets the server's close fails, and one that is not safe to repeat can't be saved.
type keepAliveTransport struct {
	// current is replaced by one with a shorter idle timeout, since a transport that is in use must not be changed.
	current atomic.Pointer[http.Transport]
}

func (t *keepAliveTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.current.Load().RoundTrip(req)
	if err == nil && resp.Header["Keep-Alive"] != nil {
		if timeout, ok := announcedTimeout(resp.Header["Keep-Alive"]); ok {
			// The server's clock started before its reply had arrived, and the next request takes time too.
			t.limitIdle(max(timeout-time.Second, timeout/2))
		}
	}
	return resp, err
}

// limitIdle shortens the time for which a connection may be idle. With zero, none is used twice.
func (t *keepAliveTransport) limitIdle(limit time.Duration) {
	for old := t.current.Load(); limit < old.IdleConnTimeout; old = t.current.Load() {
		shorter := old.Clone()
		shorter.IdleConnTimeout, shorter.DisableKeepAlives = limit, limit == 0
		if t.current.CompareAndSwap(old, shorter) {
			old.CloseIdleConnections() // and those in use, once they are idle
		}
	}
}

// announcedTimeout reads the values of a header such as "Keep-Alive: timeout=5, max=100".
func announcedTimeout(values []string) (time.Duration, bool) {
	for param := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if name, value, _ := strings.Cut(param, "="); strings.EqualFold(strings.TrimSpace(name), "timeout") {
			seconds, err := strconv.ParseUint(strings.Trim(value, `" `), 10, 16)
			return time.Duration(seconds) * time.Second, err == nil
		}
	}
	return 0, false
}

package rest

import (
	"compress/zlib"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
)

func TestRetries(t *testing.T) {
	var tries atomic.Int32
	s := spec("http", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tries.Add(1)
		switch r.URL.Path {
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/later":
			w.Header().Set("Retry-After", "3600")
			fallthrough
		case "/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		}
	})).URL)
	s.Config.Retries = 1
	service := openHTTP(t, s)
	for _, c := range []struct {
		req  upstream.HTTPRequest
		want int32
	}{
		{upstream.HTTPRequest{Method: "GET", Path: "/busy"}, 2},
		{upstream.HTTPRequest{Method: "GET", Path: "/later"}, 1},
		{upstream.HTTPRequest{Method: "GET", Path: "/broken"}, 1},
		{upstream.HTTPRequest{Method: "POST", Path: "/busy"}, 1},
		{upstream.HTTPRequest{Method: "POST", Path: "/busy", Idempotent: true}, 2},
		// This one goes over a reused connection, where net/http would replay it.
		{upstream.HTTPRequest{Method: "POST", Path: "/drop", Header: http.Header{"Idempotency-Key": {"k"}}}, 1},
		{upstream.HTTPRequest{Method: "PUT", Path: "/drop"}, 2},
	} {
		tries.Store(0)
		_, _ = service.Do(t.Context(), &c.req)
		if tries.Load() != c.want {
			t.Errorf("%+v was sent %d times", c, tries.Load())
		}
	}
}

func TestPostThatTimesOutIsNotResent(t *testing.T) {
	var tries atomic.Int32
	s := spec("http", serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		tries.Add(1)
		<-r.Context().Done()
	})).URL)
	s.Config.Retries, s.Config.Timeout = 2, 50*time.Millisecond
	_, err := openHTTP(t, s).Do(t.Context(), &upstream.HTTPRequest{Method: "POST"})
	_ = upstreamtest.WantFailure(t, err, 504)
	if tries.Load() > 1 {
		t.Errorf("sent %d times", tries.Load())
	}
}

func TestBreaker(t *testing.T) {
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusBadGateway)
	}))
	// The near end of a connection is a port that refuses callers, and that stays ours.
	held, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = held.Close() }()
	service := openHTTP(t, spec("http", server.URL))
	var down atomic.Bool
	var dials atomic.Int32
	service.transport.current.Load().DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		if down.Load() {
			address = held.LocalAddr().String()
		}
		return service.dial(ctx, network, address)
	}
	call := func() error {
		_, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET"})
		return err
	}
	for range 2 * breakerThreshold {
		if err := call(); err != nil || service.Health().State != upstream.Up {
			t.Fatalf("error statuses opened the breaker: %v", err)
		}
	}
	down.Store(true)
	upstreamtest.Eventually(t, "a call fails without a connection", func() bool {
		before := dials.Load()
		_ = upstreamtest.WantFailure(t, call(), 503)
		return dials.Load() == before
	})
	if h := service.Health(); h.State != upstream.Down || h.LastError == "" {
		t.Errorf("health is %+v", h)
	}
	down.Store(false)
	upstreamtest.Eventually(t, "it recovers", func() bool { return call() == nil && service.Health().State == upstream.Up })
}

func TestLinks(t *testing.T) {
	server, other := serve(t, http.HandlerFunc(echoRequest)), serve(t, http.HandlerFunc(echoRequest))
	service := openHTTP(t, spec("http", server.URL+"/api?key=k"))
	for link, want := range map[string]string{
		server.URL + "/api/a?page=2&key=x#f": "/api/a?key=k&page=2&n=1",
		"a%2Fb?n=5":                          "/api/a%2Fb?key=k&n=5",
		"?q=a b":                             "/api?key=k&q=a%20b&n=1",
		"/api/a/../b":                        "/api/b?key=k&n=1",
		"/apix":                              "", "../x": "", "/api/%2e%2e/x": "", "/api/..;/x": "", `/api/..\x`: "", other.URL + "/api": "",
	} {
		resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET", Link: link, Query: "n=1"})
		if want == "" {
			_ = upstreamtest.WantFailure(t, err, 502)
		} else if err != nil || string(resp.Body) != "GET "+want+" " {
			t.Errorf("%s: got %+v, %v", link, resp, err)
		}
	}
}

func TestDeflateStopsAtTheLimit(t *testing.T) {
	s := spec("http", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "deflate")
		zip := zlib.NewWriter(w)
		for more := true; more; more = r.URL.Path == "/endless" && zip.Flush() == nil {
			_, _ = io.WriteString(zip, "text")
		}
		_ = zip.Close()
	})).URL)
	s.MaxResponse = 1000
	service := openHTTP(t, s)
	if resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET"}); err != nil || string(resp.Body) != "text" {
		t.Errorf("got %+v, %v", resp, err)
	}
	_, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET", Path: "/endless"})
	_ = upstreamtest.WantFailure(t, err, 502)
}

func TestUnreachableAfterAWriteWithNoAnswer(t *testing.T) {
	server := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	s := spec("http", server.URL)
	s.Config.Retries = 1
	service := openHTTP(t, s)
	var dials atomic.Int32
	service.transport.current.Load().DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return service.dial(ctx, network, address)
	}
	_, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "DELETE"})
	if failed := upstreamtest.WantFailure(t, err, 503); failed.Unsent || failed.Reason != "is unreachable"+upstream.EarlierTryNote {
		t.Errorf("got %+v", failed)
	}
}

package rest

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
)

func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
}

func TestHTTPTarget(t *testing.T) {
	server := serve(t, http.HandlerFunc(echoRequest))
	for _, c := range []struct{ base, path, query, want string }{
		{"", "", "", "/"},
		{"/api/", "", "a=1", "/api/?a=1"},
		{"/api/?key=k", "/users/1", "a=1", "/api/users/1?key=k&a=1"},
		{"/a%2Fb", "c/a%2Fb%20c%3F%23", "", "/a%2Fb/c/a%2Fb%20c%3F%23"},
	} {
		resp, err := openHTTP(t, spec("http", server.URL+c.base)).Do(t.Context(), &upstream.HTTPRequest{Method: "PUT", Path: c.path, Query: c.query, Body: []byte("x")})
		if err != nil || string(resp.Body) != "PUT "+c.want+" x" {
			t.Errorf("%+v: got %+v, %v", c, resp, err)
		}
	}
	service := openHTTP(t, spec("http", server.URL))
	_, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET", Path: "/a b/c%2Fd"})
	_ = upstreamtest.WantFailure(t, err, 502)
	for b := range 256 {
		path := "/x" + url.PathEscape(string([]byte{byte(b)}))
		resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET", Path: path})
		if err != nil || string(resp.Body) != "GET "+path+" " {
			t.Errorf("%s: got %+v, %v", path, resp, err)
		}
	}
	if resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "HEAD"}); err != nil || len(resp.Body) != 0 {
		t.Errorf("HEAD: got %+v, %v", resp, err)
	}
}

func TestHTTPRedirects(t *testing.T) {
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was called") }))
	mux := http.NewServeMux()
	mux.HandleFunc("/end", echoRequest)
	mux.Handle("/keep", http.RedirectHandler("/end", http.StatusTemporaryRedirect))
	mux.Handle("/see", http.RedirectHandler("/end", http.StatusSeeOther))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	service := openHTTP(t, spec("http", serve(t, mux).URL))
	for path, want := range map[string]string{"/keep": "POST /end x", "/see": "GET /end ", "/loop": "", "/away": ""} {
		resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "POST", Path: path, Body: []byte("x")})
		if want == "" {
			_ = upstreamtest.WantFailure(t, err, 502)
		} else if err != nil || string(resp.Body) != want {
			t.Errorf("%s: got %+v, %v", path, resp, err)
		}
	}
}

func TestHTTPFailures(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") })
	mux.HandleFunc("/zip/{n}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zip := gzip.NewWriter(w)
		_, _ = io.WriteString(zip, strings.Repeat(r.PathValue("n"), 1000))
		_ = zip.Close()
	})
	server := serve(t, mux)
	s := spec("http", server.URL+"?key=hush")
	s.MaxResponse = 1000
	service := openHTTP(t, s)
	fails := func(service upstream.HTTPService, path string, code int) {
		t.Helper()
		_, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET", Path: path})
		if text := upstreamtest.WantFailure(t, err, code).Error(); strings.Contains(text, "hush") || strings.Contains(text, path) {
			t.Errorf("%q shows the URL", text)
		}
	}
	resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "GET", Path: "/zip/a", Header: http.Header{"Accept-Encoding": {"gzip"}}})
	if err != nil || len(resp.Body) != 1000 {
		t.Errorf("got %+v, %v", resp, err)
	}
	fails(service, "/zip/ab", 502)
	fails(service, "/drop", 502)
	fails(service, "/cut", 502)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := service.Do(ctx, &upstream.HTTPRequest{Method: "GET", Path: "/slow"}); !errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*upstream.Error)) {
		t.Errorf("got %v, want the context's error", err)
	}
	s.Config.Timeout = 10 * time.Millisecond
	fails(openHTTP(t, s), "/slow", 504)
	s.Config.Timeout = 0
	server.Close()
	fails(openHTTP(t, s), "/down", 503)
}

type countingConn struct {
	net.Conn
	writes *atomic.Int32
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// countWrites counts the writes to the connections that an endpoint makes.
func countWrites(e *Endpoint) *atomic.Int32 {
	writes := new(atomic.Int32)
	dial := e.transport.current.Load().DialContext
	e.transport.current.Load().DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return countingConn{conn, writes}, err
	}
	return writes
}

func TestRequestLeavesInOneWrite(t *testing.T) {
	service := openHTTP(t, spec("http", serve(t, http.HandlerFunc(echoRequest)).URL))
	writes := countWrites(service)
	_, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "POST", Body: make([]byte, 8000)})
	if err != nil || writes.Load() != 1 {
		t.Errorf("%d writes, %v", writes.Load(), err)
	}
}

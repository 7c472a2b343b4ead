package upstream

import (
	"compress/zlib"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/config"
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
		req  HTTPRequest
		want int32
	}{
		{HTTPRequest{Method: "GET", Path: "/busy"}, 2},
		{HTTPRequest{Method: "GET", Path: "/later"}, 1},
		{HTTPRequest{Method: "GET", Path: "/broken"}, 1},
		{HTTPRequest{Method: "POST", Path: "/busy"}, 1},
		{HTTPRequest{Method: "POST", Path: "/busy", Idempotent: true}, 2},
		// This one goes over a reused connection, where net/http would replay it.
		{HTTPRequest{Method: "POST", Path: "/drop", Header: http.Header{"Idempotency-Key": {"k"}}}, 1},
		{HTTPRequest{Method: "PUT", Path: "/drop"}, 2},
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
	_, err := openHTTP(t, s).Do(t.Context(), &HTTPRequest{Method: "POST"})
	_ = wantFailure(t, err, 504)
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
	set := acquire(t, newPool(t, Options{}), spec("http", server.URL))
	service := set.HTTP["up"].(*httpService)
	var down atomic.Bool
	var dials atomic.Int32
	service.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		if down.Load() {
			address = held.LocalAddr().String()
		}
		return service.dial(ctx, network, address)
	}
	call := func() error {
		_, err := service.Do(t.Context(), &HTTPRequest{Method: "GET"})
		return err
	}
	for range 2 * breakerThreshold {
		if err := call(); err != nil || set.Health("up").State != Up {
			t.Fatalf("error statuses opened the breaker: %v", err)
		}
	}
	down.Store(true)
	eventually(t, "a call fails without a connection", func() bool {
		before := dials.Load()
		_ = wantFailure(t, call(), 503)
		return dials.Load() == before
	})
	if h := set.Health("up"); h.State != Down || h.LastError == "" {
		t.Errorf("health is %+v", h)
	}
	down.Store(false)
	eventually(t, "it recovers", func() bool { return call() == nil && set.Health("up").State == Up })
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
		resp, err := service.Do(t.Context(), &HTTPRequest{Method: "GET", Link: link, Query: "n=1"})
		if want == "" {
			_ = wantFailure(t, err, 502)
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
	if resp, err := service.Do(t.Context(), &HTTPRequest{Method: "GET"}); err != nil || string(resp.Body) != "text" {
		t.Errorf("got %+v, %v", resp, err)
	}
	_, err := service.Do(t.Context(), &HTTPRequest{Method: "GET", Path: "/endless"})
	_ = wantFailure(t, err, 502)
}

func TestMutualTLS(t *testing.T) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	file := func(kind string, der []byte) config.File {
		return config.File{Data: pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})}
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoRequest))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(file("CERTIFICATE", der).Data)
	server.StartTLS()
	t.Cleanup(server.Close)

	// One pool holds all three, so each must have got a service of its own.
	pool, ca := newPool(t, Options{}), file("CERTIFICATE", server.Certificate().Raw)
	for i, settings := range []*config.UpstreamTLS{nil, {CA: ca}, {CA: ca, Cert: file("CERTIFICATE", der), Key: file("PRIVATE KEY", keyDER)}} {
		s := spec("http", server.URL)
		s.Config.TLS = settings
		if _, err := acquire(t, pool, s).HTTP["up"].Do(t.Context(), &HTTPRequest{Method: "GET"}); (err == nil) != (i == 2) {
			t.Errorf("settings %d: %v", i, err)
		}
	}
}

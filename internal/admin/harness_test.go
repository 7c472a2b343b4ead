package admin_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	adminToken = "operator-token-0123456789"
	shopSecret = "planted-shop-secret"
	// shopLogin is the token that the shop's login gives, and shopCookie what it sets with each order.
	shopLogin, shopCookie = "planted-login-token", "planted-cookie-value"
)

// proxy is an App with both listeners on loopback, and a shop behind it at env.SHOP.
type proxy struct {
	*app.App
	t                testing.TB
	path, mcp, admin string
	client           *http.Client

	mu  sync.Mutex
	log bytes.Buffer
}

func (p *proxy) Write(lines []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(lines)
}

func (p *proxy) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shop(t testing.TB) string {
	mux := http.NewServeMux()
	answer := func(pattern string, body func(*http.Request) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Set-Cookie", "visit="+shopCookie)
			_, _ = io.WriteString(w, body(r))
		})
	}
	answer("/orders/{id}", func(r *http.Request) string {
		return `{"id":` + r.PathValue("id") + `,"status":"shipped","total":84.5}`
	})
	answer("/login", func(*http.Request) string { return `{"token":"` + shopLogin + `","refresh":"planted-refresh-token"}` })
	answer("/echo", func(r *http.Request) string {
		seen := r.Header.Get("Authorization") + " " + r.Header.Get("X-Api-Key") + " " + r.Header.Get("X-Session") + " " + shopCookie
		return `{"seen":` + string(protocol.Quote(seen)) + `}`
	})
	mux.HandleFunc("/broken/", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func start(t testing.TB, text string, mocks ...string) *proxy {
	p := &proxy{t: t, path: filepath.Join(t.TempDir(), "mcpproxy.yaml"), client: &http.Client{Transport: &http.Transport{}}}
	p.save(text)
	source := app.Source{
		Files: []string{p.path}, Mocks: mocks, Environ: []string{"SHOP=" + shop(t), "SECRET=" + shopSecret, "XDG_STATE_HOME=" + t.TempDir()},
		Flags: []config.Override{{Path: []string{"server", "listen"}, Value: "127.0.0.1:0"}, {Path: []string{"admin", "listen"}, Value: "127.0.0.1:0"}},
	}
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	var err error
	p.App, err = app.Start(ctx, app.Options{Source: source, Log: p, Version: "dev"})
	must(t, err)
	listener, err := p.Listen()
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := p.Serve(ctx, listener); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		p.client.CloseIdleConnections()
		serving.Wait()
		p.Close()
	})
	p.mcp, p.admin = listener.URL, p.adminURL()
	return p
}

func (p *proxy) adminURL() string {
	p.awaitLog(`"msg":"admin"`)
	return regexp.MustCompile(`"msg":"admin","url":"([^"]+)"`).FindStringSubmatch(p.logged())[1]
}

func (p *proxy) awaitLog(text string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(p.logged(), text); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("the log lacks %s: %s", text, p.logged())
		}
	}
}

func (p *proxy) save(text string) {
	must(p.t, os.WriteFile(p.path+".new", []byte(text), 0o600))
	must(p.t, os.Rename(p.path+".new", p.path))
}

// open makes a request. Header has names and values in turn.
func (p *proxy) open(method, url, body string, header ...string) *http.Response {
	p.t.Helper()
	req, err := http.NewRequestWithContext(p.t.Context(), method, url, strings.NewReader(body))
	must(p.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
		if header[i] == "Host" {
			req.Host = header[i+1]
		}
	}
	resp, err := p.client.Do(req)
	must(p.t, err)
	p.t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

type response struct {
	t      testing.TB
	status int
	body   string
}

func (p *proxy) send(method, url, body string, header ...string) response {
	p.t.Helper()
	resp := p.open(method, url, body, header...) //nolint:bodyclose // closed when the test ends
	data, err := io.ReadAll(resp.Body)
	must(p.t, err)
	return response{p.t, resp.StatusCode, string(data)}
}

// api takes a request such as "GET /api/calls".
func (p *proxy) api(request, body string, header ...string) response {
	p.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	return p.send(method, p.admin+path, body, header...)
}

func (p *proxy) call(method, params string, header ...string) response {
	p.t.Helper()
	return p.send(http.MethodPost, p.mcp, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`, header...)
}

// want checks the status, and that the body has these parts in this order.
func (r response) want(status int, parts ...string) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got status %d, want %d: %.2000s", r.status, status, r.body)
	}
	rest, found := r.body, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			r.t.Fatalf("%s is missing or out of order in %.4000s", part, r.body)
		}
	}
	return r
}

func (r response) without(parts ...string) response {
	r.t.Helper()
	for _, part := range parts {
		if i := strings.Index(r.body, part); i >= 0 {
			r.t.Errorf("%s shows in %.600s", part, r.body[max(i-300, 0):])
		}
	}
	return r
}

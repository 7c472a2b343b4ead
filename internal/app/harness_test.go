package app

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// proxy is an App that serves a config file on a loopback port.
type proxy struct {
	*App
	t         testing.TB
	path, url string
	client    *http.Client
	log       reloadLog
}

// reloadLog counts reloads and keeps no text, which would show in the heap.
type reloadLog struct{ good, failed atomic.Int64 }

func (l *reloadLog) Write(lines []byte) (int, error) {
	l.good.Add(int64(bytes.Count(lines, []byte(`"msg":"reloaded"`))))
	l.failed.Add(int64(bytes.Count(lines, []byte(`"msg":"reload failed"`))))
	return len(lines), nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, text string, keepAlive time.Duration) *proxy {
	return startFrom(t, text, keepAlive, []config.Override{{Flag: "--listen", Path: []string{"server", "listen"}, Value: "127.0.0.1:0"}})
}

func startFrom(t testing.TB, text string, keepAlive time.Duration, flags []config.Override) *proxy {
	p := &proxy{t: t, path: filepath.Join(t.TempDir(), "mcpproxy.yaml"), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
	p.save(text)
	source := Source{Files: []string{p.path}, Flags: flags, Environ: []string{"XDG_STATE_HOME=" + t.TempDir()}}
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	var err error
	p.App, err = Start(ctx, Options{Source: source, Log: &p.log, KeepAlive: keepAlive})
	must(t, err)
	listener, err := p.Listen()
	must(t, err)
	p.url = listener.URL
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
	return p
}

// save replaces the config as editors do, by rename.
func (p *proxy) save(text string) {
	must(p.t, os.WriteFile(p.path+".new", []byte(text), 0o600))
	must(p.t, os.Rename(p.path+".new", p.path))
}

// send makes an HTTP request. Header has names and values in turn.
func (p *proxy) send(method, body string, header ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(p.t.Context(), method, p.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return p.client.Do(req)
}

func request(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

// call gives the whole response to a request, or the text of the error.
func (p *proxy) call(method string) string {
	resp, err := p.send(http.MethodPost, request(method, "{}"))
	if err != nil {
		return err.Error()
	}
	body, err := io.ReadAll(resp.Body)
	if err := cmp.Or(err, resp.Body.Close()); err != nil {
		return err.Error()
	}
	return string(body)
}

// stream is a response that is still being written.
type stream struct {
	*http.Response
	t     testing.TB
	lines *bufio.Reader
}

func (p *proxy) open(method, body string, header ...string) *stream {
	resp, err := p.send(method, body, header...)
	must(p.t, err)
	p.t.Cleanup(func() { _ = resp.Body.Close() })
	return &stream{resp, p.t, bufio.NewReader(resp.Body)}
}

// await reads up to a line that matches.
func (s *stream) await(what string, match func(line string) bool) {
	s.t.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = s.Body.Close() }).Stop()
	for {
		line, err := s.lines.ReadString('\n')
		if match(line) {
			return
		}
		if err != nil {
			s.t.Fatalf("waiting for %s: %v after %q", what, err, line)
		}
	}
}

func (s *stream) awaitText(text string) {
	s.t.Helper()
	s.await(text, func(line string) bool { return strings.Contains(line, text) })
}

func (s *stream) awaitComment() {
	s.t.Helper()
	s.await("a comment", func(line string) bool { return strings.HasPrefix(line, ":") })
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

package routes_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
)

// proxy is the real server on a loopback port. Its log may be read after stop.
type proxy struct {
	url  string
	log  bytes.Buffer
	stop func()
}

func startProxy(t *testing.T, source app.Source) *proxy {
	p := &proxy{}
	source.Flags = []config.Override{{Flag: "--listen", Path: []string{"server", "listen"}, Value: "127.0.0.1:0"}}
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	running, err := app.Start(ctx, app.Options{Source: source, Version: "test", Log: &p.log})
	must(t, err)
	listener, err := running.Listen()
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- running.Serve(ctx, listener) }()
	p.url, p.stop = listener.URL, sync.OnceFunc(func() {
		cancel()
		must(t, <-served)
		running.Close()
	})
	t.Cleanup(p.stop)
	return p
}

// startBackend serves a fixture's HTTP upstream, and gives the variables BACKEND and DOWN.
func startBackend(f *fixture) []string {
	var count atomic.Int64
	var meeting sync.WaitGroup
	meeting.Add(2)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		switch canned := f.part("backend" + r.URL.Path); {
		case canned != nil:
			head, text, _ := strings.Cut(string(canned.Data), "\n")
			for strings.HasPrefix(text, "header ") {
				var line string
				line, text, _ = strings.Cut(text, "\n")
				name, value, _ := strings.Cut(strings.TrimPrefix(line, "header "), ": ")
				w.Header().Add(name, value)
			}
			code, mediaType, _ := strings.Cut(head, " ")
			status, _ := strconv.Atoi(code)
			w.Header().Set("Content-Type", mediaType)
			w.WriteHeader(status)
			message, _ := protocol.ParseObject(body)
			_, _ = io.WriteString(w, strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "$ID", string(message.Get("id"))))
		case r.URL.Path == "/hang":
			<-r.Context().Done()
		case r.URL.Path == "/meet":
			meeting.Done()
			meeting.Wait()
			_, _ = io.WriteString(w, `"met"`)
		case r.URL.Path == "/count":
			_, _ = fmt.Fprintf(w, `{"n":%d}`, count.Add(1))
		default:
			echo := map[string]string{"request": r.Method + " " + r.RequestURI}
			for name := range r.Header {
				if strings.HasPrefix(name, "X-") || name == "Authorization" || name == "Content-Type" {
					echo[name] = r.Header.Get(name)
				}
			}
			if len(body) > 0 {
				echo["body"] = string(body)
			}
			encoder := json.NewEncoder(w)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(echo)
		}
	}))
	f.t.Cleanup(backend.Close)
	// The near end of a connection is a port that refuses callers, and that stays ours.
	held, err := net.Dial("tcp", backend.Listener.Addr().String())
	must(f.t, err)
	f.t.Cleanup(func() { _ = held.Close() })
	return []string{"BACKEND=" + backend.URL, "DOWN=http://" + held.LocalAddr().String()}
}

var (
	errorID = regexp.MustCompile(`(under id |"id":"|error_id=)([a-z2-7]{10})\b`)
	address = regexp.MustCompile(`127\.0\.0\.1:\d+`)
	sealed  = regexp.MustCompile(`"requestState":"[\w-]{40,}"`)
)

// steady replaces what differs from run to run.
func steady(text string) string {
	text = sealed.ReplaceAllString(text, `"requestState":"STATE"`)
	return address.ReplaceAllString(errorID.ReplaceAllString(text, "${1}ID"), "ADDRESS")
}

// logLines gives a JSON log without its times, and without the lines on starting and stopping.
func logLines(t *testing.T, log string) string {
	var out strings.Builder
	for line := range strings.Lines(log) {
		var fields map[string]any
		must(t, json.Unmarshal([]byte(line), &fields))
		if fields["level"] == "info" && fields["msg"] != "call" {
			continue
		}
		fmt.Fprintf(&out, "%s %s:", fields["level"], fields["msg"])
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if !slices.Contains([]string{"level", "msg", "time", "took"}, key) {
				fmt.Fprintf(&out, " %s=%v", key, fields[key])
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}

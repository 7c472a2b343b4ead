package routes_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const fetching = `
server: {limits: {response_bytes: 64KiB}}
secrets: {key: {env: SECRET}}
upstreams:
  b: {type: http, url: "${{ env.BACKEND }}", headers: {X-Key: "${{ secrets.key }}"}}
  slow: {type: http, url: "${{ env.BACKEND }}", timeout: 300ms}
  keyed: {type: http, url: "${{ env.BACKEND }}/private?key=${{ secrets.key }}"}
methods:
  t/get: {as_tool: get, http: {upstream: b}}
  t/post: {http: {upstream: slow, json: {}}}
  t/keyed: {http: {upstream: keyed}}
`

func wantParts(t *testing.T, got []string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(got, "\n"), part) {
			t.Errorf("%s is missing from %.300s", part, got)
		}
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestReplies(t *testing.T) {
	for _, tc := range []struct{ name, mediaType, encoding, body, call, want string }{
		{"empty JSON", "application/json", "", "", "t/get", `{}`},
		{"blank JSON", "application/json", "", " \n", "t/get", `{}`},
		{"image", "image/png", "", "\x89PNG\x00\xff", "get", `{"content":[{"type":"image","data":"iVBORwD/","mimeType":"image/png"}]}`},
		{"suffix", "application/problem+json", "", `{"a":1}`, "t/get", `{"a":1}`},
		{"numbers", "application/json", "", `[2005000002,1234567890123456789]`, "get", `{"result":[2005000002,1234567890123456789]}`},
		{"byte order mark", "application/json", "", "\ufeff{\"a\":1}", "t/get", `{"a":1}`},
		{"Latin-1 text", "text/plain; charset=ISO-8859-1", "", "caf\xe9", "t/get", `{"result":"café"}`},
		{"Latin-1 JSON", "application/json; charset=ISO-8859-1", "", "{\"a\":\"caf\xe9\"}", "t/get", `{"a":"café"}`},
		{"Shift JIS", "text/csv; charset=Shift_JIS", "", "\x93\xfa\x96\x7b", "t/get", `{"result":"日本"}`},
		{"unknown charset", "text/plain; charset=klingon", "", "x", "t/get", `a charset that is not known, \"klingon\"`},
		{"no type, JSON", "", "", ` {"a":1}`, "t/get", `{"a":1}`},
		{"no type, text", "", "", `[not JSON`, "t/get", `{"result":"[not JSON"}`},
		{"charset=binary", "application/json; charset=binary", "", `{"a":1}`, "t/get", `{"a":1}`},
		{"doubled type", "application/json, application/json", "", `{"a":1}`, "t/get", `{"a":1}`},
		{"doubled charset", "text/plain; charset=IBM850, text/plain; charset=IBM850", "", "caf\x82", "t/get", `{"result":"café"}`},
		{"unlabelled text", "text/plain", "", "\x80 caf\xe9", "t/get", `{"result":"€ café"}`},
		{"meta charset", "text/html", "", "<meta charset=koi8-r>\xc4\xc1", "t/get", `да`},
		{"XML 1.1", "text/xml", "", "<?xml version='1.1' encoding='IBM850'?><a>caf\x82</a>", "t/get", `{"a":"café"}`},
		{"raw deflate", "text/plain", "deflate", "\xcb\xc8\x04\x00", "t/get", `{"result":"hi"}`},
		{"zlib", "text/plain", "deflate", "\x78\x9c\xcb\xc8\x04\x00\x01\x3b\x00\xd2", "t/get", `{"result":"hi"}`},
		{"XML declaration", "text/xml", "", "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><a>caf\xe9</a>", "t/get", `{"a":"café"}`},
		{"charset and declaration", "text/xml; charset=latin1", "", "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><a>caf\xe9</a>", "t/get", `{"a":"café"}`},
		{"UTF-16 XML", "application/xml", "", "\xff\xfe<\x00a\x00>\x00\xe9\x00<\x00/\x00a\x00>\x00", "t/get", `{"a":"é"}`},
		{"XML too deep", "text/xml", "", strings.Repeat("<a>", 9000), "t/get", `nested more than 256 levels`},
		{"gzip", "application/json", "gzip", gzipped(`{"a":1}`), "t/get", `{"a":1}`},
		{"gzip past the limit", "text/plain", "gzip", gzipped(strings.Repeat("a", 1<<20)), "t/get", `response_bytes`},
		{"resultType", "application/json", "", `{"resultType":"input_required"}`, "t/get", `nest the value`},
		{"resultType in a tool", "application/json", "", `{"resultType":"x"}`, "get", `"structuredContent":{"resultType":"x"}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := proxyFor(t, fetching, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", tc.mediaType)
				if tc.encoding != "" {
					w.Header().Set("Content-Encoding", tc.encoding)
				}
				_, _ = io.WriteString(w, tc.body)
			})
			got := newClient(t, p.url).obey("> " + tc.call)
			wantParts(t, got, tc.want)
			if tc.want == "{}" && got[0] != "{}" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAnEndlessReplyStopsAtTheLimit(t *testing.T) {
	p := proxyFor(t, fetching, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	wantParts(t, newClient(t, p.url).obey("> t/get"), `"code":502`, "response_bytes")
}

func TestRedirects(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was called") }))
	defer elsewhere.Close()
	for target, want := range map[string]string{"/moved": `{"result":"here"}`, "/": "redirected too many times", elsewhere.URL: "redirected to another origin"} {
		p := proxyFor(t, fetching, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" && r.Header.Get("X-Key") == secret {
				_, _ = io.WriteString(w, "here")
				return
			}
			http.Redirect(w, r, target, http.StatusFound)
		})
		wantParts(t, newClient(t, p.url).obey("> t/get"), want)
	}
}

func TestAPostThatTimesOutIsNotSentAgain(t *testing.T) {
	var posts atomic.Int64
	p := proxyFor(t, fetching, func(_ http.ResponseWriter, r *http.Request) {
		posts.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	wantParts(t, newClient(t, p.url).obey("> t/post"), `"code":504`)
	if posts.Load() > 1 {
		t.Errorf("it was sent %d times", posts.Load())
	}
}

func TestAConnectionErrorShowsNoURL(t *testing.T) {
	p := proxyFor(t, fetching, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	got := newClient(t, p.url).obey("> t/keyed")
	wantParts(t, got, `"upstream":"keyed"`)
	for _, private := range []string{secret, "127.0.0.1", "/private"} {
		if strings.Contains(got[0], private) {
			t.Errorf("%s reached the caller: %s", private, got)
		}
	}
}

func TestALargeReplyArrivesWhole(t *testing.T) {
	rows := strings.Repeat("\"café\",\r\n", 100_000) + "1"
	p := proxyFor(t, `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}"}}
methods:
  t/get: {http: {upstream: b}}
  t/noisy: {steps: [{notify: {method: notifications/progress, params: {progress: 1}}}], http: {upstream: b}}`,
		func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"a":1,"rows":[`+rows+`],"z":2}`)
		})
	want := `{"a":1,"rows":[` + strings.ReplaceAll(rows, "\r\n", "  ") + `],"z":2`
	for _, setting := range []string{"legacy", "modern", "header Accept: text/event-stream"} {
		c := newClient(t, p.url)
		c.obey(setting)
		for _, call := range []string{"> t/get", `> t/noisy {"_meta":{"progressToken":1}}`} {
			if got := c.obey(call); !strings.Contains(got[len(got)-1], want[1:]) {
				t.Errorf("%s, %s: got %.200s", setting, call, got)
			}
		}
	}
}

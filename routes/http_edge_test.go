package routes_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// wantAnswers plays pairs of a call and a part of its answer.
func wantAnswers(t *testing.T, c *client, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		wantParts(t, c.obey("> "+pair[0]), pair[1])
	}
}

// tally counts requests by their path.
type tally struct {
	mu   sync.Mutex
	seen []string
}

func (y *tally) add(r *http.Request) int {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.seen = append(y.seen, r.URL.Path)
	return len(slices.DeleteFunc(slices.Clone(y.seen), func(path string) bool { return path != r.URL.Path }))
}

func (y *tally) want(t *testing.T, paths string) {
	t.Helper()
	y.mu.Lock()
	defer y.mu.Unlock()
	if got := strings.Join(y.seen, " "); got != paths {
		t.Errorf("the upstream got %q, want %q", got, paths)
	}
	y.seen = nil
}

func TestRedirectedWrites(t *testing.T) {
	p := proxyFor(t, `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}?tenant=ours"}}
methods:
  t/json: {http: {upstream: b, path: "/${{ params.s }}", json: {}}}
  t/form: {http: {upstream: b, path: "/${{ params.s }}", form: {a: 1}}}
  t/delete: {http: {upstream: b, path: "/${{ params.s }}", method: DELETE}}
  t/get: {http: {upstream: b, path: /end, query: {tenant: theirs, a: 1}}}
  t/kept: {http: {upstream: b, path: /302, ok_status: [302]}, respond: "${{ response.headers.location }}"}`,
		func(w http.ResponseWriter, r *http.Request) {
			if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
				http.Redirect(w, r, "/end?tenant=other", status)
				return
			}
			_, _ = fmt.Fprintf(w, "%s %s.", r.Method, r.RequestURI)
		})
	wantAnswers(t, newClient(t, p.url),
		`t/json {"s":301}`, "answered a POST with a 301 redirect", `t/form {"s":301}`, "301 redirect", `t/delete {"s":301}`, "a DELETE with a 301",
		`t/json {"s":302}`, "302 redirect", `t/form {"s":302}`, "GET /end?tenant=ours.", `t/json {"s":303}`, "GET /end?tenant=ours.",
		`t/json {"s":308}`, "POST /end?tenant=ours.", "t/get", "GET /end?tenant=ours&a=1.", "t/kept", "/end?tenant=other")
}

func TestLoginsAndRepeats(t *testing.T) {
	var got tally
	p := proxyFor(t, `
upstreams:
  b:
    type: http
    url: ${{ env.BACKEND }}
    auth: {login: {steps: [{http: {upstream: b, path: /login}}], expired: "response.status in [401, 302]"}}
  locked:
    type: http
    url: ${{ env.BACKEND }}
    auth: {login: {steps: [{http: {upstream: locked, path: /denied}}]}}
methods:
  t/post: {http: {upstream: b, path: "/${{ params.p }}", json: {}}}
  t/locked: {http: {upstream: locked}}`,
		func(w http.ResponseWriter, r *http.Request) {
			switch n := got.add(r); {
			case r.URL.Path == "/login":
				w.Header()["Set-Cookie"] = []string{"B=a,b", `C={"a":1}; Path=/`, "E[x]=1"}
			case r.URL.Path == "/order":
				http.Redirect(w, r, "/denied", http.StatusSeeOther)
			case r.URL.Path == "/denied":
				w.WriteHeader(http.StatusUnauthorized)
			case n == 1:
				http.Redirect(w, r, "/sign-in", http.StatusFound)
			default:
				_, _ = io.WriteString(w, r.Header.Get("Cookie"))
			}
		})
	c := newClient(t, p.url)
	wantAnswers(t, c, `t/post {"p":"order"}`, "it was not sent again")
	got.want(t, "/login /order /denied /login")
	wantAnswers(t, c, `t/post {"p":"page"}`, `B=a,b; C={\"a\":1}; E[x]=1`)
	got.want(t, "/page /login /page")
	wantAnswers(t, c, `t/post {"p":"denied"}`, "answered 401", `t/post {"p":"denied"}`, "answered 401")
	got.want(t, "/denied /login /denied /denied")
	wantAnswers(t, c, "t/locked", "the login failed", "t/locked", "the login failed")
	got.want(t, "/denied")
}

func TestAGetThatIsNotIdempotentIsSentOnce(t *testing.T) {
	var got tally
	p := proxyFor(t, `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}"}}
methods: {t/send: {http: {upstream: b, path: "/${{ params.p }}", idempotent: false}}}`,
		func(w http.ResponseWriter, r *http.Request) {
			got.add(r)
			if r.URL.Path == "/drop" || r.TransferEncoding != nil {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
	wantAnswers(t, newClient(t, p.url), `t/send {"p":"busy"}`, "answered 503", `t/send {"p":"drop"}`, `"code":502`)
	got.want(t, "/busy /drop")
}

func TestCredentialsAreMaskedWhereTheyBelong(t *testing.T) {
	p := proxyFor(t, `
upstreams:
  b:
    type: http
    url: ${{ env.BACKEND }}?key=in-the-query&version=2024-01-01
    forward_headers: [Authorization]
    headers: {X-Api-Key: in-a-header, X-Own: "${{ request.headers['x-own'] }}"}
  own: {type: http, url: "${{ env.BACKEND }}", auth: {bearer: "${{ request.headers['x-own'] }}"}}
methods:
  t/echo: {http: {upstream: b}}
  t/own: {http: {upstream: own}}
  t/other: {fail: {code: 400, message: the-chosen-words}}`,
		func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint(r.RequestURI, r.Header, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")), http.StatusInternalServerError)
		})
	c := newClient(t, p.url)
	c.obey("header Authorization: Bearer callers-token")
	c.obey("header X-Own: the-chosen-words")
	wantAnswers(t, c, "t/echo", "answered 500", "t/own", "answered 500", "t/other", "the-chosen-words")
	p.stop()
	wantParts(t, []string{p.log.String()}, "version=2024-01-01", "X-Own:[***]")
	for _, private := range []string{"in-the-query", "in-a-header", "callers-token", "the-chosen-words"} {
		if strings.Contains(p.log.String(), private) {
			t.Errorf("the log has %s:\n%s", private, &p.log)
		}
	}
}

func TestRelativeLinksStartFromThePage(t *testing.T) {
	p := proxyFor(t, `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}/v1"}}
methods:
  t/all:
    steps:
      - http: {upstream: b, path: /old}
      - http: {upstream: b, url: "?page=2"}
        as: second
      - http: {upstream: b, url: next}
    respond: ${{ second.body }} ${{ response.body }}`,
		func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/old" {
				http.Redirect(w, r, "/v1/shelf/books", http.StatusFound)
				return
			}
			_, _ = io.WriteString(w, r.RequestURI)
		})
	wantAnswers(t, newClient(t, p.url), "t/all", "/v1/shelf/books?page=2 /v1/shelf/next")
}

func TestBodiesInOtherCharsetsAndWithNoType(t *testing.T) {
	p := proxyFor(t, `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}"}}
methods:
  t/xml: {http: {upstream: b, headers: {Content-Type: text/xml; charset=ISO-8859-1}, xml: "<a>${{ params.v }}</a>"}}
  t/form: {http: {upstream: b, headers: {Content-Type: application/x-www-form-urlencoded; charset=ISO-8859-1}, form: {a: "${{ params.v }}"}}}
  t/refused: {http: {upstream: b}}`,
		func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Content-Type"] = nil
			if body, _ := io.ReadAll(r.Body); len(body) > 0 {
				_, _ = fmt.Fprintf(w, "%q", body)
				return
			}
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, "no caf\xe9")
		})
	wantAnswers(t, newClient(t, p.url), `t/xml {"v":"é"}`, `<a>\\xe9</a>`, `t/form {"v":"é&"}`, "a=%E9%26",
		`t/xml {"v":"€"}`, "its charset, iso-8859-1, lacks", "t/refused", "answered 400: no café")
}

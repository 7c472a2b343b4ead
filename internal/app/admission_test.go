package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"time"
)

func (s *stream) text() string {
	body, err := io.ReadAll(s.lines)
	must(s.t, err)
	return string(body)
}

func (p *proxy) reconfigure(text string) {
	before := p.log.good.Load()
	p.save(text)
	eventually(p.t, "the reload", func() bool { return p.log.good.Load() > before })
}

func TestRequestRunsOnlyOnAConfigThatAdmitsIt(t *testing.T) {
	call := request("t/secret", "{}")
	for _, c := range []struct {
		name, key, body string
		status          int
	}{
		{"call", "", call, 401},
		{"batch", "", "[" + call + "]", 401},
		{"notification", "", `{"jsonrpc":"2.0","method":"t/note"}`, 401},
		{"with the new key", "key-of-ci", call, 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := start(t, "methods: {t/open: {respond: 1}}\n", 0)
			// The server says 100 Continue once it has let the headers in and starts to read.
			reading := make(chan struct{})
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }})
			body, sender := io.Pipe()
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, body)
			must(t, err)
			req.Header = http.Header{"Expect": {"100-continue"}, "X-Api-Key": {c.key}}
			answer := make(chan string, 1)
			go func() {
				resp, err := p.client.Do(req)
				if err != nil {
					answer <- err.Error()
					return
				}
				text, _ := io.ReadAll(resp.Body)
				_ = resp.Body.Close()
				answer <- fmt.Sprint(resp.StatusCode, " ", string(text))
			}()
			<-reading
			p.reconfigure("auth: {api_keys: {ci: key-of-ci}}\nmethods: {t/secret: {respond: 'for ${{ caller.id }}'}}\n")
			_, err = io.WriteString(sender, c.body)
			must(t, err)
			must(t, sender.Close())
			if got := <-answer; !strings.HasPrefix(got, fmt.Sprint(c.status)) || strings.Contains(got, "for ci") != (c.status == 200) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestSessionsAreSmall(t *testing.T) {
	p := start(t, "server: {limits: {sessions: 20}}\nmethods: {t/who: {respond: '${{ client.name }} ${{ client.version }}'}}\nresources: {'r://{id}': {respond: 1}}\n", 0)
	hello := func(icon, capabilities int) *stream {
		return p.open(http.MethodPost, request("initialize", fmt.Sprintf(`{"protocolVersion":"2025-11-25","clientInfo":{"name":"n","version":"7","icons":[{"src":%q}]},"capabilities":{"x":%q}}`,
			strings.Repeat("i", icon), strings.Repeat("c", capabilities))))
	}
	want := func(s *stream, text string) {
		t.Helper()
		if got := s.text(); !strings.Contains(got, text) {
			t.Errorf("got %.300s, want %s", got, text)
		}
	}
	want(hello(0, 5000), "may take 4096")
	var sessions []string
	for range 20 {
		s := hello(200_000, 4000)
		want(s, "serverInfo")
		sessions = append(sessions, s.Header.Get("Mcp-Session-Id"))
	}
	want(p.open(http.MethodPost, request("t/who", "{}"), "Mcp-Session-Id", sessions[0]), "n 7")
	want(hello(0, 0), "no more room for sessions")

	for n := range 20 * 15 {
		params := fmt.Sprintf(`{"uri":"r://%d%s"}`, n, strings.Repeat("u", 4000))
		if strings.Contains(p.open(http.MethodPost, request("resources/subscribe", params), "Mcp-Session-Id", sessions[n%20]).text(), "their subscriptions (server.limits.sessions)") {
			return
		}
	}
	t.Error("no error named the bound on bytes")
}

func TestSubscriptionsObeyAllowAfterAReload(t *testing.T) {
	const config = `
resources:
  r://guarded: {allow: '%s', respond: 1}
  r://open: {allow: 'request.headers["x-team"] == "a"', respond: 1}
methods:
  t/touch:
    steps:
      - notify: {method: notifications/resources/updated, params: {uri: "r://guarded"}}
      - notify: {method: notifications/resources/updated, params: {uri: "r://open"}}
    respond: 1
`
	p := start(t, fmt.Sprintf(config, "true"), 0)
	subscribed := func() []string {
		header := []string{"X-Team", "a", "Mcp-Session-Id", p.open(http.MethodPost, request("initialize", `{"protocolVersion":"2025-11-25"}`)).Header.Get("Mcp-Session-Id")}
		for _, uri := range []string{"r://guarded", "r://open"} {
			p.open(http.MethodPost, request("resources/subscribe", `{"uri":"`+uri+`"}`), header...).awaitText("result")
		}
		return header
	}
	late := subscribed()
	streams := []*stream{
		p.open(http.MethodGet, "", subscribed()...),
		p.open(http.MethodPost, request("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["r://guarded","r://open"]},`+modernMeta+"}"),
			"MCP-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen", "X-Team", "a"),
	}
	streams[1].awaitText("r://guarded")
	p.reconfigure(fmt.Sprintf(config, `"admin" in caller.scopes`))
	streams = append(streams, p.open(http.MethodGet, "", late...))
	p.call("t/touch")
	for i, s := range streams {
		s.await("the allowed notice", func(line string) bool {
			if strings.Contains(line, "r://guarded") {
				t.Errorf("stream %d got %s", i, line)
			}
			return strings.Contains(line, "r://open")
		})
	}
}

func TestGraceCoversTheLongestTimeoutServed(t *testing.T) {
	const short = "methods: {t/a: {respond: 1}}\n"
	p := start(t, short, 0)
	for _, step := range []struct {
		config string
		want   time.Duration
	}{
		{"", 35 * time.Second},
		{"methods: {t/a: {timeout: 2m, respond: 1}}\n", 125 * time.Second},
		{short, 125 * time.Second},
	} {
		if step.config != "" {
			p.reconfigure(step.config)
		}
		if got := time.Duration(p.grace.Load()); got != step.want {
			t.Errorf("after %q the grace is %s, want %s", step.config, got, step.want)
		}
	}
}

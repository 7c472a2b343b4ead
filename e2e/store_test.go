package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/internal/store/redistest"
)

func TestRedisGoesAndReturns(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	redis.Stop()
	p := startProxy(t, onRedis(setup{Config: fleetConfig}, "redis://"+redis.Addr))
	c := p.connect(t, modern)
	notices := c.listen(`{"resourceSubscriptions":["f://one"]}`)
	down := func() {
		c.call("f/plain", `{}`).wantResult(t, `{"ok":true}`)
		c.call("f/cached", `{}`).wantResult(t, `{}`)
		c.call("f/touch", `{"uri":"f://one"}`).wantResult(t, `{"ok":true}`)
		wantEqual(t, "the notice", notices.next(t).Method, "notifications/resources/updated")
		for range 20 {
			c.call("f/count", `{}`).wantError(t, 503, "store")
		}
		c.call("f/limited", `{}`).wantError(t, 503, "store")
		p.dial(t, legacy).hello().wantError(t, 503, "store")
	}
	back := func() {
		p.expectLog(t, "the store is back", redis.Restart)
		c.call("f/count", `{}`).wantResult(t, `{"n":1}`)
		c.call("f/limited", `{}`).wantResult(t, `{"ok":true}`)
	}
	down()
	back()
	session := p.connect(t, legacy)
	redis.Stop()
	down()
	session.call("f/plain", `{}`).wantResult(t, `{"ok":true}`)
	back()

	other := startProxy(t, onRedis(setup{Config: fleetConfig}, "redis://"+redis.Addr))
	other.connect(t, legacy).call("f/touch", `{"uri":"f://one"}`).wantResult(t, `{}`)
	wantEqual(t, "the notice from another replica", notices.next(t).Method, "notifications/resources/updated")
	for line := range strings.Lines(p.log.String()) {
		wantJSON(t, []byte(line), `{}`)
		wantNoText(t, line, "the store failed")
	}
	wantEqual(t, "the number of outages in the log", len(p.log.lines("the store is out of reach")), 2)
}

func TestSessionsGoOnWithoutRedis(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	s := onRedis(setup{Config: greedyAndModest + `
methods:
  t/who: {respond: {name: "${{ client.name }}"}}
  t/count: {steps: [{state: {incr: n}}], respond: {}}
`}, "redis://"+redis.Addr)
	p, other := startProxy(t, s), startProxy(t, s)
	status := func(c *client) int { return c.request(http.MethodPost, rpc("t/who", `{}`)).reply(t).Status }

	own, endedHere, endedLate := p.as(t, legacy, modestKey), p.as(t, legacy, modestKey), p.as(t, legacy, modestKey)
	seen, unseen, endedThere := other.as(t, legacy, modestKey), other.as(t, legacy, modestKey), other.as(t, legacy, modestKey)
	who := string(seen.via(p).call("t/who", `{}`).Result)
	notices := endedThere.via(p).listen(`{}`)
	endedHere.endSession()
	endedThere.endSession()
	if _, err := notices.receive(); !errors.Is(err, errEnded) {
		t.Fatalf("the first replica did not hear of the end: %v", err)
	}
	redis.Stop()

	own.call("t/who", `{}`).wantResult(t, who)
	seen.via(p).call("t/who", `{}`).wantResult(t, who)
	own.call("t/count", `{}`).wantError(t, 503, "store")
	wantEqual(t, "the status of a DELETE", endedLate.request(http.MethodDelete, "").head.Status, http.StatusServiceUnavailable)
	for name, c := range map[string]*client{"ended here": endedHere, "ended there": endedThere.via(p), "ended late": endedLate, "never seen": unseen.via(p)} {
		wantEqual(t, "the status for a session that was "+name, status(c), http.StatusServiceUnavailable)
	}
	stranger := own.via(p)
	stranger.Header.Set("Authorization", "Bearer "+greedyKey)
	wantEqual(t, "the status for another caller", status(stranger), http.StatusNotFound)

	// Redis comes back empty, and a second outage must not bring back what it lost.
	p.expectLog(t, "the store is back", redis.Restart)
	redis.Stop()
	wantEqual(t, "the status for a lost session", status(own), http.StatusServiceUnavailable)
}

func TestStoreURLs(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"user": func(t *testing.T) string {
			addr := redistest.Start(t, "user default off", "user app on >p@ss/word ~mcpproxy:* &mcpproxy:* +@all -@dangerous").Addr
			return "redis: redis://app:p%40ss%2Fword@" + addr + "/2"
		},
		"tls": func(t *testing.T) string {
			addr, file := redistest.StartTLS(t)
			return fmt.Sprintf("redis: rediss://%s\n  tls: {ca: %[2]q, cert: %[2]q, key: %[2]q}", addr, file)
		},
		"sentinel": func(t *testing.T) string {
			master := redistest.Start(t, "requirepass data")
			sentinel := func() string {
				return redistest.StartSentinel(t, master, "requirepass watch", "sentinel auth-pass main data").Addr
			}
			return "redis: redis+sentinel://:data@" + sentinel() + "," + sentinel() + "/main/1?sentinel_password=watch"
		},
		"cluster": func(t *testing.T) string {
			nodes := redistest.StartCluster(t)
			return "redis: redis+cluster://" + nodes[0].Addr + "," + nodes[1].Addr
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := setup{Config: fleetConfig + "server: {name: fleet}\nstore:\n  " + start(t) + "\n"}
			for n := 1; n <= 2; n++ {
				r := runCLI(t, s, "call", "f/count").wantExit(t, 0)
				wantJSON(t, []byte(r.Stdout), fmt.Sprintf(`{"n":%d}`, n))
				wantEqual(t, "the log", r.Stderr, "")
			}
		})
	}
}

func TestUntrustedRedisIsRefused(t *testing.T) {
	t.Parallel()
	addr, _ := redistest.StartTLS(t)
	wantText(t, runCLI(t, onRedis(setup{Config: fleetConfig}, "rediss://"+addr), "call", "f/count").wantExit(t, 1).Stderr, "certificate", "503")
}

func TestBadStoreURLsAreExplainedWithoutTheirPassword(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		":hunter2@127.0.0.1":                          "must start with redis://",
		"redis://:hunter2/x@127.0.0.1":                "percent-encode",
		"redis://:hunter2%@127.0.0.1":                 "percent-encode",
		"redis://hunter2@127.0.0.1":                   "no password",
		"redis://:hunter2@127.0.0.1:99999":            "has a port above 65535",
		"redis://:hunter2@127.0.0.1:1,[::1]:2":        "several hosts",
		"redis://:hunter2@127.0.0.1/zero":             "not a number",
		"redis://127.0.0.1?password=hunter2":          "unknown option",
		"redis+sentinel://:hunter2@127.0.0.1":         "master's name",
		"rediss+cluster://:hunter2@127.0.0.1/1":       "only one",
		`redis://:hunter2@127.0.0.1", tls: {}, x: "y`: "without TLS",
	} {
		r := runCLI(t, setup{Config: `store: {redis: "` + url + `"}`}, "check").wantExit(t, 1)
		wantText(t, r.Stdout+r.Stderr, want)
		wantNoText(t, r.Stdout+r.Stderr, "hunter2")
	}
}

func TestStoreChangesNeedARestart(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, "requirepass hunter2")
	config := func(name string, db int) string {
		return fmt.Sprintf("server: {name: %s}\nstore: {redis: \"redis://:hunter2@%s/%d\"}\ntools: {hunter2: {respond: hi}}%s", name, redis.Addr, db, fleetConfig)
	}
	p := startProxy(t, setup{Config: config("one", 0)})
	c := p.connect(t, modern)
	c.call("f/count", `{}`).wantResult(t, `{"n":1}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, "# moved\n"+config("one", 0)) })
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, config("two", 1)) })
	wantJSON(t, []byte(p.waitLog(t, "some changes need a restart", 1)), `{"settings":["store","server.name"]}`)
	c.call("f/count", `{}`).wantResult(t, `{"n":2}`)
	// The log lists the tools, and one is named as the password is.
	wantNoText(t, p.log.String(), "hunter2")
}

func TestStdioSessionStaysOutOfRedis(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		redis := redistest.Start(t)
		_, c := wire{e, true}.answering(t, onRedis(setup{Config: askingConfig}, "redis://"+redis.Addr))
		c.converse("order", acceptTwo).wantResult(t, `{"structuredContent":{"ticket":1}}`)
		keys := strings.Join(redis.Client.Keys(t.Context(), "*").Val(), " ")
		wantEqual(t, "the number of state keys in "+keys, strings.Count(keys, ":state}"), 3)
		wantEqual(t, "the number of keys in "+keys, len(strings.Fields(keys)), 3)
		wantNoText(t, redis.Client.Info(t.Context(), "commandstats").Val(), "publish")

		redis.Stop()
		c.converse("maybe", acceptTwo).wantSaid(t, "accept")
		wantText(t, string(toJSON(c.tool("trace", `{}`))), "store")
	})
}

func TestRehearsalsLeaveRedisAlone(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	s := onRedis(setup{Config: `
upstreams: {up: {type: http, url: "` + startGate(t).url + `"}}
methods:
  f/send: {steps: [{state: {incr: n}}], http: {upstream: up, path: /}}
tests:
  - {name: sends, call: f/send, upstreams: {up: [{json: {ok: true}}]}, expect: {result: {ok: true}}}
`}, "redis://"+redis.Addr)
	for _, args := range [][]string{{"check"}, {"test"}, {"call", "--dry-run", "f/send"}} {
		runCLI(t, s, args...).wantExit(t, 0)
	}
	wantText(t, redis.Client.Info(t.Context(), "stats").Val(), "total_connections_received:1\r")
}

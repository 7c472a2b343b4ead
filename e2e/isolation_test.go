package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func cartConfig(url, more string) string {
	return `
upstreams:
  shop:
    type: http
    url: ` + url + `
    forward_headers: [X-User, X-Request-Id]
    auth: {login: {steps: [{http: {upstream: shop, path: /login}}]}}
` + more + `
tools:
  fill: {http: {upstream: shop, method: POST, path: /fill, query: {item: "${{ params.name }}"}}}
  cart: {http: {upstream: shop, path: /cart}}
  cached_cart: {cache: 1h, http: {upstream: shop, path: /cart}}
`
}

func TestCookieSetAfterTheLoginBelongsToItsCaller(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: cartConfig(startCartService(t), "")})
	as := func(user string) *client {
		c := p.connect(t, modern)
		c.Header.Set("X-User", user)
		c.Header.Set("X-Request-Id", fmt.Sprint(rand.Uint64()))
		return c
	}
	as("a").tool("fill", `{"name":"tea"}`).wantSaid(t, "tea")
	as("b").tool("cart", `{}`).wantSaid(t, "empty")
	as("a").tool("cart", `{}`).wantSaid(t, "tea")

	first, second := p.connect(t, legacy), p.connect(t, legacy)
	first.tool("fill", `{"name":"milk"}`).wantSaid(t, "milk")
	first.tool("cached_cart", `{}`).wantSaid(t, "milk")
	second.tool("cached_cart", `{}`).wantSaid(t, "empty")
}

func (c *client) endSession() {
	c.t.Helper()
	wantEqual(c.t, "the status of DELETE", c.request(http.MethodDelete, "").head.Status, http.StatusNoContent)
}

func TestAnonymousSessionHasItsOwnUpstreamSession(t *testing.T) {
	t.Parallel()
	// check gives the clients that have logged in and looked.
	check := func(t *testing.T, p *proxy) (a, b *client) {
		a, b = p.connect(t, legacy), p.connect(t, legacy)
		a.awaitTool("login")
		a.tool("login", `{"name":"a"}`).wantSaid(t, "a")
		b.tool("whoami", `{}`).wantSaid(t, "nobody")
		p.connect(t, modern).tool("whoami", `{}`).wantSaid(t, "nobody")
		a.tool("whoami", `{}`).wantSaid(t, "a")
		return a, b
	}
	t.Run("http", func(t *testing.T) {
		t.Parallel()
		web := startStatefulWeb(t)
		a, b := check(t, startProxy(t, setup{Config: exposingMCP(web.settings)}))
		open := web.sessions()
		a.endSession()
		b.endSession()
		waitUntil(t, "both upstream sessions to end", func() bool { return web.sessions() == open-2 })
	})
	eachEra(t, func(t *testing.T, far era) {
		needUnix(t)
		p := startProxy(t, setup{Config: exposingMCP(statefulChild(t, far))})
		a, b := check(t, p)
		// The modern client shares the process of the lists only if that need not be told what it declared.
		// Such a server is also started once to see whether it lists other tools for these clients.
		want, ofA := map[era]int{modern: 3, legacy: 5}[far], map[era]int{modern: 1, legacy: 2}[far]
		waitUntil(t, "a process for the lists and for each session", func() bool { return len(p.pids(t, "up")) == want })
		pids := p.pids(t, "up")
		a.endSession()
		waitUntil(t, "the session's process to end", func() bool { return signalProcess(pids[ofA], syscall.Signal(0)) != nil })
		b.tool("whoami", `{}`).wantSaid(t, "nobody")
		wantEqual(t, "the number of processes", len(p.pids(t, "up")), want)
	})
}

func TestResourceUpdateGoesToTheOwnerOfTheProcess(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		p := startProxy(t, setup{Config: exposingMCP(statefulChild(t, far)) + `
tools:
  mark: {steps: [{notify: {method: notifications/tools/list_changed}}], respond: marked}
`})
		a, b := p.connect(t, legacy), p.connect(t, legacy)
		a.awaitTool("login")
		b.tool("whoami", `{}`) // its process starts before it subscribes, and the other's after
		streams := map[*client]stream{a: a.listen(""), b: b.listen("")}
		for c := range streams {
			c.call("resources/subscribe", `{"uri":"me://name"}`).wantResult(t, `{}`)
		}
		for _, c := range []*client{a, b} {
			c.tool("login", `{"name":"x"}`)
			wantEqual(t, "what its own client hears", streams[c].next(t).Method, "notifications/resources/updated")
			c.tool("mark", `{}`)
			for _, s := range streams {
				wantEqual(t, "what each client hears next", s.next(t).Method, "notifications/tools/list_changed")
			}
		}
	})
}

// A legacy process is told its client's capabilities, so the one that supplies the lists serves a client only if it is shared.
func TestProcessesOfAStdioClient(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, near era) {
		for capabilities, want := range map[string]string{
			`{}`: "login without_forms", `{"sampling":{},"roots":{}}`: "login uses_sampling without_forms", showsApps: "login without_forms",
		} {
			p, c := dialStdio(t, setup{Config: questionsChild(t, "")}, near)
			c.Capabilities = capabilities
			if near == legacy {
				c.initialize()
			}
			c.awaitTool("without_forms")
			c.wantTools(want)
			c.tool("login", "{}").wantResult(t, saying("logged in"))
			c.awaitTool("account")
			p.waitLog(t, "started the upstream's process", 1)
			wantEqual(t, "the number of processes", len(p.pids(t, "up")), 1)
		}
	})
}

func TestProcessesOfACall(t *testing.T) {
	t.Parallel()
	needUnix(t)
	self, err := os.Executable()
	must(t, err)
	once := fmt.Sprintf(`command: sh, args: [-c, 'mkdir lock && exec "$0"', %q], protocol: legacy, env: {%s: %q}`, self, statefulChildVariable, string(legacy))
	wantText(t, runCLI(t, setup{Config: exposingMCP(once)}, "call", "whoami").wantExit(t, 0).Stdout, "nobody")
}

func TestLateQuestionReachesNobodyElse(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, near era) {
		p, a := wire{era: near}.answering(t, setup{Config: exposingMCP(statefulChild(t, legacy))})
		a.awaitTool("ask_late")
		b := p.dial(t, near)
		b.Capabilities = canAnswerAll
		if near == legacy {
			b.initialize()
		}
		b.tool("login", `{"name":"b"}`).wantSaid(t, "b")

		abandoned := a.start("tools/call", toolParams("ask_late", fmt.Sprintf(`{"name":"a","started":%q,"after":%q,"outcome":%q}`, p.path("a"), p.path("b"), p.path("outcome"))))
		waitUntil(t, "the first call to start", func() bool { return exists(p.path("a")) })
		a.cancel(abandoned)
		waitUntil(t, "the first call to be cancelled", func() bool { return strings.Contains(p.log.String(), `"code":499`) })
		b.tool("whoami", `{}`).wantSaid(t, "b") // a cancellation alone costs no process its state

		got := b.tool("wait", fmt.Sprintf(`{"started":%q,"after":%q}`, p.path("b"), p.path("outcome")))
		wantNoText(t, string(toJSON(got)), "Delete the files")
		got.wantSaid(t, "waited")
		waitUntil(t, "the question to be refused", func() bool { return readFile(t, p.path("outcome")) == "refused" })
		b.converse("ask_late", `{"action":"accept","content":{}}`).wantSaid(t, "accept")
	})
}

func TestNotificationAfterAResultReachesNoOtherCaller(t *testing.T) {
	t.Parallel()
	needUnix(t)
	// The server answers each request, and a moment after a call it sends a notification.
	const server = `while read -r line; do
  id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  echo '{"jsonrpc":"2.0","id":'$id',"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}}'
  case $line in *acme/first*) sleep 0.1; echo '{"jsonrpc":"2.0","method":"acme/private"}';; esac
done`
	p := startProxy(t, setup{Files: map[string]string{"server.sh": server}, Config: exposingMCP(child("sh", "server.sh") + ", shared: true, protocol: modern")})
	a, b := p.connect(t, legacy), p.connect(t, legacy)
	a.call("acme/first", `{}`).wantResult(t, `{}`)
	b.call("acme/second", `{}`).wantResult(t, `{}`).wantNotifications(t)
}

func TestCacheKeyHasTheExchangedToken(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	wide, narrow := i.token(claims{"scope": "read payroll"}), i.token(claims{"scope": "read"})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token":
			_, _ = w.Write(toJSON(claims{"access_token": fmt.Sprint("wide=", r.FormValue("subject_token") == wide), "token_type": "Bearer"}))
		case r.Header.Get("Authorization") == "Bearer wide=true" || r.Header.Get("X-Login") == "salaries":
			_, _ = w.Write(toJSON("salaries"))
		default:
			_, _ = w.Write(toJSON("nothing"))
		}
	}))
	t.Cleanup(service.Close)
	p := startProxy(t, setup{Config: strings.ReplaceAll(`
auth: {oidc: `+i.config()+`}
upstreams:
  hr: {type: http, url: URL, auth: {oauth2: {token_url: URL/token, client_id: proxy, exchange: true}}}
  erp:
    type: http
    url: URL
    headers: {X-Login: "${{ login }}"}
    auth: {login: {steps: [{http: {upstream: hr, path: /login}}, {respond: "${{ response.body }}"}]}}
tools:
  direct: {cache: 1h, http: {upstream: hr, path: /payroll}}
  by_login: {cache: 1h, http: {upstream: erp, path: /payroll}}
`, "URL", service.URL)})
	for _, tool := range []string{"direct", "by_login"} {
		p.as(t, modern, wide).tool(tool, `{}`).wantSaid(t, "salaries")
		p.as(t, modern, narrow).tool(tool, `{}`).wantSaid(t, "nothing")
	}
}

// Two keys and two anonymous sessions write and read at random, all at once, and each must read what it alone wrote.
func TestNothingOfOneCallerReachesAnother(t *testing.T) {
	t.Parallel()
	config := cartConfig(startCartService(t), strings.Join([]string{
		"  web: {type: mcp, expose: {tools: ['*'], prefix: web_}, " + startStatefulWeb(t).settings + "}",
		"  old: {type: mcp, expose: {tools: ['*'], prefix: old_}, " + statefulChild(t, legacy) + "}",
		"  new: {type: mcp, expose: {tools: ['*'], prefix: new_}, " + statefulChild(t, modern) + "}",
	}, "\n")) + "  cached_whoami: {cache: 1h, steps: [{mcp: {upstream: old, tool: whoami}}, {mcp: {upstream: web, tool: whoami}}]}\n"
	open := startProxy(t, setup{Config: config})
	keyed := startProxy(t, setup{Config: config + "auth: {api_keys: {one: key-one-0123456789, two: key-two-0123456789}}\n"})
	places := []struct{ write, read, unset string }{
		{"fill", "cart", "empty"}, {"web_login", "web_whoami", "nobody"}, {"old_login", "old_whoami", "nobody"}, {"new_login", "new_whoami", "nobody"},
	}
	var running sync.WaitGroup
	for seed, who := range []struct {
		name    string
		connect func(*testing.T, era) *client
	}{
		{"key1", func(t *testing.T, e era) *client { return keyed.as(t, e, "key-one-0123456789") }},
		{"key2", func(t *testing.T, e era) *client { return keyed.as(t, e, "key-two-0123456789") }},
		{"anon1", func(t *testing.T, _ era) *client { return open.connect(t, legacy) }},
		{"anon2", func(t *testing.T, _ era) *client { return open.connect(t, legacy) }},
	} {
		running.Go(func() {
			t.Run(who.name, func(t *testing.T) {
				random, c, written := rand.New(rand.NewPCG(11, uint64(seed))), who.connect(t, legacy), map[string]string{}
				for _, place := range places {
					c.awaitTool(place.read)
				}
				for n := range 300 {
					place := places[random.IntN(len(places))]
					switch roll := random.IntN(40); {
					case roll == 0:
						// What a key has outlasts its sessions, and what a session has ends with it.
						if c.era == legacy {
							c.endSession()
						}
						c = who.connect(t, []era{modern, legacy}[random.IntN(2)])
						if strings.HasPrefix(who.name, "anon") {
							clear(written)
						}
					case roll < 6:
						said := string(c.tool([]string{"cached_cart", "cached_whoami"}[roll%2], `{}`).Result)
						if !strings.Contains(said, who.name) && !strings.Contains(said, "empty") && !strings.Contains(said, "nobody") {
							t.Fatalf("call %d got %s from the cache", n, said)
						}
					case roll < 16:
						written[place.read] = fmt.Sprint(who.name, "-", n)
						c.tool(place.write, fmt.Sprintf(`{"name":%q}`, written[place.read])).wantSaid(t, written[place.read])
					case written[place.read] == "":
						c.tool(place.read, `{}`).wantSaid(t, place.unset)
					default:
						c.tool(place.read, `{}`).wantSaid(t, written[place.read])
					}
				}
			})
		})
	}
	running.Wait()
}

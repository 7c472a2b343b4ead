package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

func TestKeyInANextLinkStaysWithTheProxy(t *testing.T) {
	t.Parallel()
	const key = "k3y/with+odd=chars-0123"
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("page") == "2" {
			_, _ = w.Write(toJSON(claims{"keyed": r.FormValue("signed") == key}))
			return
		}
		_, _ = fmt.Fprintf(w, `{"id": 12345678901234567890, "next": "/items?signed=%s&page=2"}`, url.QueryEscape(r.FormValue("api_key")))
	}))
	t.Cleanup(service.Close)
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Env: []string{"KEY=" + url.QueryEscape(key)}, Config: `
secrets: {k: {env: KEY}}
upstreams:
  api: {type: http, url: "` + service.URL + `?api_key=${{ secrets.k }}"}
methods:
  t/first: {as_tool: first, cache: 1h, http: {upstream: api, path: /items}}
  t/second:
    steps: [{http: {upstream: api, path: /items}}]
    http: {upstream: api, url: "${{ response.body.next }}"}
`})
		for range 2 {
			got := c.call("t/first", `{}`).wantResult(t, `{"next":"/items?signed=***&page=2"}`)
			wantText(t, string(got.Result), "12345678901234567890")
			wantNoText(t, string(c.tool("first", `{}`).Result), "0123&")
		}
		c.call("t/second", `{}`).wantResult(t, `{"keyed":true}`)
	})
}

// Ordinary values that stand near credentials are no secrets, and results keep them.
func TestObtainedTokensAreMaskedAndTheirNeighboursAreNot(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/token":
			_, _ = w.Write(toJSON(claims{"access_token": "hidden-for-" + r.FormValue("subject_token"), "token_type": "Bearer"}))
		case "/login":
			w.Header().Add("Set-Cookie", "sessionid=hidden-login-cookie")
			w.Header().Add("Set-Cookie", "locale=shown_US.UTF-8")
			_, _ = w.Write(toJSON(claims{"s": "hidden-by-header", "ws": "shown-analytics", "org": "shown5f8d0d55b5476442", "csrf_token": "hidden-by-name", "user_id": "shown0123456789abcdef", "home": "https://shown.example.com"}))
		default:
			w.Header().Add("Set-Cookie", fmt.Sprint("sessionid=hidden-renewed-", rand.Uint64()))
			_, _ = w.Write(toJSON(claims{"query": r.URL.RawQuery, "header": r.Header, "body": "hidden-by-name shown0123456789abcdef shown5f8d0d55b5476442 https://shown.example.com"}))
		}
	}))
	t.Cleanup(service.Close)
	_, c := wire{era: modern}.answering(t, setup{Env: []string{"KEY=hidden-from-env-1"}, Config: strings.ReplaceAll(`
upstreams:
  erp:
    type: http
    url: URL?api-version=2026-10-01-shown
    headers: {X-Session: "${{ login.s }}", X-Tenant: "${{ login.ws }}", X-Project-Key: shown-PLATFORM, X-Custom: Bearer hidden-by-its-form}
    forward_headers: [X-Request-Id]
    auth: {login: {steps: [{http: {upstream: erp, path: /login}}, {respond: "${{ response.body }}"}]}}
  hr: {type: http, url: URL, auth: {oauth2: {token_url: URL/token, client_id: proxy, exchange: true}}}
tools:
  erp: {http: {upstream: erp, path: /echo, query: {api_key: "${{ env.KEY }}", sort_key: shown_created_at, key: shown/2024/a.csv}}}
  hr: {cache: 1h, http: {upstream: hr, path: /echo}, respond: "${{ response.body.header }}"}
  asks:
    steps:
      - http: {upstream: hr, path: /echo}
      - ask: {go: {method: roots/list}}
    respond: ${{ response.body.header }}
`, "URL", service.URL)})
	c.Header.Set("X-Request-Id", "shown-request-0123456789")
	for range 2 {
		got := string(c.tool("erp", `{}`).Result)
		wantNoText(t, got, "hidden")
		wantText(t, got, "shown_US.UTF-8", "shown0123456789abcdef", "https://shown.example.com", "2026-10-01-shown", "shown-request-0123456789", "shown_created_at",
			"shown-analytics", "shown5f8d0d55b5476442", "shown-PLATFORM", "shown%2F2024%2Fa.csv")
	}
	c.Header.Set("Authorization", "Bearer subject")
	for _, got := range []reply{c.tool("hr", `{}`), c.tool("hr", `{}`), c.converse("asks", oneRoot)} {
		got.wantResult(t, `{"structuredContent":{"Authorization":["Bearer ***"]}}`)
	}
}

// spelling writes a secret as some service does.
type spelling struct {
	name  string
	write func(random *rand.Rand, secret string) string
}

func spellings() []spelling {
	escapeSome := func(format string) func(*rand.Rand, string) string {
		return func(random *rand.Rand, secret string) (text string) {
			for _, c := range []byte(secret) {
				if random.IntN(3) == 0 || strings.IndexByte(`%\"`, c) >= 0 {
					text += fmt.Sprintf(format, c)
				} else {
					text += string(c)
				}
			}
			return text
		}
	}
	by := func(write func(string) string) func(*rand.Rand, string) string {
		return func(_ *rand.Rand, secret string) string { return write(secret) }
	}
	within := func(encoding *base64.Encoding) func(*rand.Rand, string) string {
		return func(random *rand.Rand, secret string) string {
			return "Basic " + encoding.EncodeToString([]byte("user"[random.IntN(4):]+":"+secret+"&x="[random.IntN(4):]))
		}
	}
	return []spelling{
		{"plain", by(func(s string) string { return s })},
		{"query", by(url.QueryEscape)},
		{"path", by(url.PathEscape)},
		{"query, twice", by(func(s string) string { return url.QueryEscape(url.QueryEscape(s)) })},
		{"some percent escapes", escapeSome("%%%02x")},
		{"some JSON escapes", escapeSome(`\u%04X`)},
		{"JSON as Go writes it", by(func(s string) string { return strings.Trim(string(toJSON(s)), `"`) })},
		{"JSON as PHP writes it", by(strings.NewReplacer(`/`, `\/`, `\`, `\\`, `"`, `\"`).Replace)},
		{"HTML", by(html.EscapeString)},
		{"base64", by(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) })},
		{"Basic", within(base64.StdEncoding)},
		{"base64 for URLs", within(base64.RawURLEncoding)},
		{"Basic in a query", func(random *rand.Rand, s string) string {
			return url.QueryEscape(within(base64.StdEncoding)(random, s))
		}},
	}
}

// startLeakyUpstream is a REST service at /rest and a modern MCP server at /mcp. Each puts the JSON string that says holds
// into whatever it sends.
func startLeakyUpstream(t *testing.T, says *atomic.Pointer[string]) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name, RequestState string }
		}
		_ = json.NewDecoder(r.Body).Decode(&m) // a REST request has no body
		w.Header().Set("Content-Type", "application/json")
		send := func(text string) {
			_, _ = io.WriteString(w, strings.NewReplacer("ID", string(m.ID), "TEXT", *says.Load()).Replace(text))
		}
		switch m.Method + m.Params.Name + m.Params.RequestState + r.URL.RawQuery {
		case "status=400":
			w.WriteHeader(http.StatusBadRequest)
			fallthrough
		case "status=200":
			send(`{"text": TEXT, TEXT: [TEXT], "n": 1.50}`)
		case "server/discover":
			send(`{"jsonrpc":"2.0","id":ID,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}}`)
		case "tools/list":
			send(`{"jsonrpc":"2.0","id":ID,"result":{"tools":[{"name":"listed","description":TEXT,"inputSchema":{"type":"object"}}]}}`)
		case "tools/callerror":
			send(`{"jsonrpc":"2.0","id":ID,"error":{"code":7,"message":TEXT,"data":{"more":TEXT}}}`)
		case "tools/callquestion":
			send(`{"jsonrpc":"2.0","id":ID,"result":{"resultType":"input_required","requestState":"asked","inputRequests":{"q":
				{"method":"elicitation/create","params":{"message":TEXT,"requestedSchema":{"type":"object","properties":{}}}}}}}`)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			send(`data: {"jsonrpc":"2.0","method":"acme/said","params":{"text":TEXT,"_meta":{"acme/said":TEXT}}}` + "\n\n")
			send(`data: {"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":TEXT}],"_meta":{"acme/said":TEXT}}}` + "\n\n")
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// Each text is sent as "BEFORE [[SECRET]] AFTER". All that may be left between the brackets is stars, and the few
// characters of base64 that hold what stood around the secret.
func TestNoSpellingOfASecretReachesAClient(t *testing.T) {
	t.Parallel()
	masked := regexp.MustCompile(`\[\[(Basic[ +][\w+/%-]{0,12})?\*\*\*[\w+/%=-]{0,14}\]\]`)
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(11, seed))
			word := func(alphabet string, n int) (text string) {
				for range n {
					text += string([]rune(alphabet)[random.IntN(len([]rune(alphabet)))])
				}
				return text
			}
			secret := "s" + word(`abcdefXYZ0123456789-_./+=&<"\%~ `, 10+random.IntN(40)) + "z"
			var says atomic.Pointer[string]
			says.Store(new(string(toJSON("listed [[" + secret + "]]"))))
			address := startLeakyUpstream(t, &says)
			_, c := wire{[]era{modern, legacy}[seed%2], seed >= 2}.answering(t, setup{Env: []string{"KEY=" + secret}, Config: `
secrets: {key: {env: KEY}}
upstreams:
  rest: {type: http, url: "` + address + `/rest"}
  mcp: {type: mcp, url: "` + address + `/mcp", expose: all}
x-get: &get {upstream: rest, query: {status: 200}}
resources:
  "t://resource": {http: *get}
prompts:
  prompt: {http: *get}
tools:
  passed: {http: *get}
  refused: {http: {upstream: rest, query: {status: 400}}}
  failed: {http: *get, fail: {message: "${{ response.body.text }}", data: "${{ response.body }}"}}
  notified: {steps: [{http: *get}, {notify: {method: acme/said, params: "${{ response.body }}"}}], respond: done}
  asked:
    steps:
      - http: *get
      - ask: {q: {method: elicitation/create, params: {message: "${{ response.body.text }}", requestedSchema: {type: object, properties: {}}}}}
    respond: done
  result: {mcp: mcp}
  error: {mcp: mcp}
  question: {mcp: mcp}
`})
			c.awaitTool("listed")
			wantText(t, string(c.call("tools/list", "").Result), "listed [[***]]")

			// heard gives every message of a call, up to its first question.
			heard := func(method, params string) (all []byte) {
				for call := c.start(method, params); ; {
					m := call.next(t)
					all = append(all, m.raw...)
					if m.Method == "" {
						return all
					}
					if m.ID != nil {
						c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept"}}`, m.ID))
					}
				}
			}
			for range 3 {
				for _, spelling := range spellings() {
					const noise = `ab01 %2F\/"&;é+=`
					before, after := word(noise, random.IntN(30))+"<", ">"+word(noise, random.IntN(30))
					says.Store(new(string(toJSON(before + "[[" + spelling.write(random, secret) + "]]" + after))))
					calls := [][2]string{{"resources/read", `{"uri":"t://resource"}`}, {"prompts/get", `{"name":"prompt"}`}}
					for _, tool := range []string{"passed", "refused", "failed", "notified", "asked", "result", "error", "question"} {
						calls = append(calls, [2]string{"tools/call", toolParams(tool, `{}`)})
					}
					for _, call := range calls {
						texts := textsWith("[[", heard(call[0], call[1]))
						for _, text := range texts {
							if masked.ReplaceAllString(text, "[[]]") != before+"[[]]"+after {
								t.Fatalf("%s, for %q spelt as %s in %s, gave %q", call, secret, spelling.name, *says.Load(), text)
							}
						}
						if len(texts) == 0 {
							t.Fatalf("%s did not pass the text on", call)
						}
					}
				}
			}
		})
	}
}

// textsWith gives the strings and keys of some JSON values that hold a mark. It looks inside JSON that ends a string.
func textsWith(mark string, data []byte) (texts []string) {
	for tokens := json.NewDecoder(bytes.NewReader(data)); ; {
		token, err := tokens.Token()
		if err != nil {
			return texts
		}
		text, _ := token.(string)
		if start := strings.IndexByte(text, '{'); start >= 0 {
			texts = append(texts, textsWith(mark, []byte(text[start:]))...)
			text = strings.TrimSuffix(text[:start], "\n")
		}
		if strings.Contains(text, mark) {
			texts = append(texts, text)
		}
	}
}

func TestMisspeltCredentialKeysShowNoValue(t *testing.T) {
	t.Parallel()
	for _, config := range []string{
		"admin: {tokn: VALUE}",
		"admin: {pass: VALUE}",
		"admn: {token: VALUE}",
		"admin: {token: [VALUE]}",
		"server: {secretkey: VALUE}",
		"auth: VALUE",
		"auth: {api_key: {ci: VALUE}}",
		"auth: {api_keys: [VALUE]}",
		"auth: {api_keys: {ci: {ky: VALUE}}}",
		"secrets: {k: VALUE}",
		"secrets: {k: {value: VALUE}}",
		"store: {rediss: 'redis://:VALUE@127.0.0.1'}",
		"tracing: {otpl: x, headers: {X-Api-Key: VALUE}}",
		"upstreams: {a: {type: http, ulr: 'http://127.0.0.1?api_key=VALUE'}}",
		"upstreams: {a: {type: http, url: 'http://127.0.0.1', auth: {barer: VALUE}}}",
		"upstreams: {a: {type: http, url: 'http://127.0.0.1', auth: {basic: {username: me, passwd: VALUE}}}}",
		"upstreams: {a: {type: http, url: 'http://127.0.0.1', hedaers: {Authorization: Bearer VALUE}}}",
		"upstreams: {a: {type: mcp, comand: x, env: {API_TOKEN: VALUE}}}",
	} {
		got := runCLI(t, setup{Config: strings.ReplaceAll(config, "VALUE", "value-"+planted)}, "check").wantExit(t, 1)
		if shown := got.Stdout + got.Stderr; strings.Contains(shown, planted) || !strings.Contains(shown, "***") {
			t.Errorf("%s gave:\n%s", config, shown)
		}
	}

	p := startProxy(t, setup{Config: "admin: {listen: '127.0.0.1:0'}\ntools: {a: {respond: 1}}\n"})
	var listener struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &listener))
	p.expectLog(t, "reload failed", func() { p.replace(t, configName, "admin: {tokn: value-"+planted+"}\n") })
	request, err := http.NewRequestWithContext(testContext(t), http.MethodGet, listener.URL+"/api/reload", nil)
	must(t, err)
	status := fetch(t, request).Body
	wantText(t, status, "tokn: ***")
	wantNoText(t, status+p.log.String(), planted)
}

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strconv"
	"strings"
	"testing"
)

// planted is in every secret of plantedConfig. The rest of each differs, so that masking one does not hide another.
const planted = "pl4nted"

const plantedConfig = `
secrets:
  bearer: {env: S_BEARER}
  query: {env: S_QUERY}
  step: {env: S_STEP}
  child: {env: S_CHILD}
server: {secret_key: seal-pl4nted-0123456789abcdef0123456789}
admin: {listen: "127.0.0.1:0", token: admin-pl4nted-token, capture: true}
log: {level: debug}
tracing: {otlp: "COLLECTOR?key=collector-pl4nted", headers: {X-Key: header-pl4nted}}
auth:
  api_keys: {ci: api-pl4nted-key}
  oidc: ISSUER
upstreams:
  bearer: {type: http, url: "ECHO?k=${{ secrets.query }}", auth: {bearer: "${{ secrets.bearer }}"}, forward_headers: [X-User-Token], retries: 0}
  basic: {type: http, url: "ECHO", auth: {basic: {username: me, password: basic-pl4nted}}, retries: 0}
  oauth: {type: http, url: "ECHO", auth: {oauth2: {token_url: "ECHO/token", client_id: me, client_secret: client-pl4nted}}, retries: 0}
  exchange: {type: http, url: "ECHO", auth: {oauth2: {token_url: "ECHO/400", client_id: me, client_secret: client-pl4nted, exchange: true}}}
  gone: {type: http, url: "GONE/${{ secrets.step }}?k=${{ secrets.query }}", retries: 0}
  mcp: {type: mcp, url: "ECHO/400?k=${{ secrets.query }}", auth: {bearer: "${{ secrets.bearer }}"}}
  child: {type: mcp, command: sh, args: [-c, 'echo "$KEY $0" >&2; echo "$KEY"; exit 3', "${{ secrets.step }}"], env: {KEY: "${{ secrets.child }}"}}
x-call: &call
  path: /${{ params.status }}
  query: {s: "${{ secrets.step }}"}
  headers: {X-Step: "${{ secrets.step }}"}
  json: {s: "${{ secrets.step }}"}
tools:
  bearer: {http: {<<: *call, upstream: bearer}, respond: done}
  basic: {http: {<<: *call, upstream: basic}, respond: done}
  oauth: {http: {<<: *call, upstream: oauth}, respond: done}
  exchange: {http: {<<: *call, upstream: exchange}, respond: done}
  gone: {http: {<<: *call, upstream: gone}}
  expression: {http: {upstream: basic, path: "/${{ int(secrets.step + string(params.status)) }}"}}
  mcp: {mcp: mcp}
  child: {mcp: child}
`

// startEcho is an upstream that repeats each request in its answer, under the status that is its path.
func startEcho(t *testing.T, heard io.Writer) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		_, _ = heard.Write(dump)
		w.Header().Set("Content-Type", "application/json")
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			_, _ = io.WriteString(w, `{"access_token":"access-pl4nted","token_type":"Bearer","expires_in":3600}`)
			return
		}
		w.WriteHeader(status)
		_, _ = w.Write(toJSON(claims{"error": "invalid_request", "error_description": string(dump)}))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPlantedSecretsShowNowhere(t *testing.T) {
	t.Parallel()
	needUnix(t)
	var heard processLog
	spans, i, gone := startCollector(t), startIssuer(t), httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(gone.Close)
	config := strings.NewReplacer("ECHO", startEcho(t, &heard), "GONE", gone.URL, "COLLECTOR", spans.url, "ISSUER", i.config()).Replace(plantedConfig)
	p := startProxy(t, setup{Config: config, Env: []string{
		"S_BEARER=bearer-" + planted, "S_QUERY=query-" + planted, `S_STEP=step+<&>=` + planted, "S_CHILD=child-" + planted,
	}})
	var listener struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &listener))
	shown := map[string]string{}
	admin := func(method, path, body string) string {
		request, err := http.NewRequestWithContext(testContext(t), method, listener.URL+path, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Authorization", "Bearer admin-pl4nted-token")
		got := fetch(t, request)
		wantEqual(t, "the status of "+path, got.Status, http.StatusOK)
		shown[path] += got.Body
		return got.Body
	}

	token := i.token(nil)
	for _, credential := range []string{"api-pl4nted-key", token, "wrong-pl4nted-key"} {
		c := p.as(t, modern, credential)
		c.Header.Set("X-User-Token", "forwarded-"+planted)
		for _, tool := range []string{"bearer", "basic", "oauth", "exchange", "gone", "expression", "mcp", "child"} {
			for _, status := range []int{200, 400, 401, 500} {
				shown["answers"] += string(toJSON(c.start("tools/call", toolParams(tool, fmt.Sprintf(`{"status":%d}`, status))).reply(t)))
				if tool == "child" {
					break // it would wait to be restarted
				}
			}
		}
		admin("POST", "/api/try", fmt.Sprintf(`{"name":"bearer","params":{"status":400},"credential":%q}`, credential))
	}
	// The line at fault has a key on it, which the running config does not know.
	p.expectLog(t, "reload failed", func() {
		p.replace(t, configName, strings.Replace(config, "{ci: api-pl4nted-key}", "{ci: {key: next-pl4nted-key, scops: [read]}}", 1))
	})

	var calls struct {
		Calls []struct{ ID json.RawMessage }
	}
	must(t, json.Unmarshal([]byte(admin("GET", "/api/calls", "")), &calls))
	var entries string
	for _, call := range calls.Calls {
		entries += admin("GET", "/api/calls/"+strings.Trim(string(call.ID), `"`), "")
	}
	for _, path := range []string{"/", "/metrics", "/api/status", "/api/routes", "/api/upstreams", "/api/reload"} {
		admin("GET", path, "")
	}
	p.terminate()
	p.wait()
	shown["the log"], shown["the spans"] = p.log.String(), spans.raw.String()

	// The secrets did travel, and the places that are searched did hear of these calls.
	basic := base64.StdEncoding.EncodeToString([]byte("me:basic-" + planted))
	wantText(t, heard.String(), "bearer-pl4nted", "query-pl4nted", "forwarded-pl4nted", "access-pl4nted", basic, token)
	for _, text := range []string{shown["answers"], shown["the log"], entries} {
		wantText(t, text, "X-Step: ***")
	}
	wantText(t, shown["the spans"], "POST bearer")
	wantText(t, shown["/metrics"], `route="bearer"`)
	wantText(t, shown["/api/reload"], "scops")
	for place, text := range shown {
		for _, secret := range []string{planted, basic, base64.StdEncoding.EncodeToString([]byte("me:client-" + planted)), token} {
			if at := strings.Index(text, secret); at >= 0 {
				t.Errorf("%s shows a secret: %s", place, text[max(at-150, 0):min(at+50, len(text))])
			}
		}
	}
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// startShop is the REST service of orders.yaml. A note is answered with the request that made it.
func startShop(t *testing.T) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch id := r.PathValue("id"); id {
		case "absent":
			w.WriteHeader(http.StatusNotFound)
		case "broken":
			http.Error(w, "stack trace", http.StatusInternalServerError)
		default:
			_, _ = fmt.Fprintf(w, `{"order_id":%q,"total_cents":1250,"margin":3}`, id)
		}
	})
	mux.HandleFunc("POST /orders/{id}/notes", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprintf(w, `{"order":%q,"type":%q,"sent":%s}`, r.PathValue("id"), r.Header.Get("Content-Type"), body)
	})
	shop := httptest.NewServer(mux)
	t.Cleanup(shop.Close)
	return shop
}

func ordersSetup(t *testing.T, shop *httptest.Server) setup {
	// A retry could find that a parallel test has taken the port of a closed shop.
	return setup{Config: example(t, "orders.yaml"), Env: []string{"SHOP_URL=" + shop.URL, "MCPPROXY_UPSTREAMS__SHOP__RETRIES=0"}}
}

func TestOrders(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		shop := startShop(t)
		_, c := w.start(t, ordersSetup(t, shop))

		c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"get_order"},{"name":"add_note"}]}`)
		c.call("shop/getOrder", `{"id":"17"}`).wantResult(t, `{"id":"17","total":12.5}`)
		c.call("shop/getOrder", `{"id":"a%2Fb c?#"}`).wantResult(t, `{"id":"a%2Fb c?#"}`)
		c.call("shop/getOrder", `{"id":"absent"}`).wantError(t, 404, "No order absent")
		c.tool("get_order", `{"id":"17"}`).wantResult(t, `{"structuredContent":{"id":"17","total":12.5}}`)
		c.tool("get_order", `{"id":"absent"}`).wantToolError(t, "No order absent")

		c.tool("add_note", `{"id":"17","text":"say \"hi\"\n","author":"ops"}`).wantResult(t,
			`{"structuredContent":{"order":"17","type":"application/json","sent":{"text":"say \"hi\"\n","author":"ops"}}}`)
		unsigned := c.tool("add_note", `{"id":"17","text":"hi"}`).wantResult(t, `{"structuredContent":{"sent":{"text":"hi"}}}`)
		wantNoText(t, string(unsigned.Result), "author")

		failed := c.call("shop/getOrder", `{"id":"broken"}`).wantError(t, 502)
		wantJSON(t, failed.Error.Data, `{"upstream":"shop","status":500}`)
		wantNoText(t, string(toJSON(failed)), "stack trace")

		shop.Close()
		wantJSON(t, c.call("shop/getOrder", `{"id":"17"}`).wantError(t, 503).Error.Data, `{"upstream":"shop"}`)
	})
}

func TestOrdersWithTypeScriptClient(t *testing.T) {
	t.Parallel()
	p := startProxy(t, ordersSetup(t, startShop(t)))
	ops := []sdkOp{{Op: "listTools"}, sdkTool("get_order", `{"id":"17"}`), sdkTool("add_note", `{"id":"17","text":"hi"}`)}
	for _, report := range runSDK(t, everySDK(p.URL, 3, func(int) []sdkOp { return ops })...) {
		report.Outcomes[1].wantResult(t, `{"structuredContent":{"id":"17","total":12.5}}`)
		report.Outcomes[2].wantResult(t, `{"structuredContent":{"sent":{"text":"hi"}}}`)
	}
}

// everySDK makes n sessions, taking each kind of TypeScript client in turn.
func everySDK(url string, n int, ops func(i int) []sdkOp) []sdkSession {
	kinds := []sdkSession{{Era: "modern"}, {Era: "legacy"}, {SDK: "v1"}}
	sessions := make([]sdkSession, n)
	for i := range sessions {
		sessions[i] = kinds[i%len(kinds)]
		sessions[i].URL, sessions[i].Ops = url, ops(i)
	}
	return sessions
}

// startFront serves front.yaml before a backend of the given era, and waits until the backend's tools are exposed.
func startFront(t *testing.T, backendEra era) (front *proxy, backend *process) {
	backend, url := startSDKServer(t, backendEra)
	front = startProxy(t, setup{Config: example(t, "front.yaml"), Env: []string{"BACKEND_URL=" + url}})
	c := front.connect(t, modern)
	waitUntil(t, "the backend's tools", func() bool { return strings.Contains(string(c.call("tools/list", "").Result), `"echo"`) })
	return front, backend
}

func TestFront(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, backendEra era) {
		p, _ := startFront(t, backendEra)
		p.connect(t, modern).call("acme/absent", "").wantError(t, -32601)
		ops := []sdkOp{
			sdkRequest("acme/search", `{"query":"mcp"}`),
			sdkRequest("acme/search", `{"query":"m"}`),
			sdkRequest("acme/search", `{"query":"mcp","limit":51}`),
			sdkRequest("acme/status", `{}`),
			sdkRequest("acme/broken", `{}`),
			{Op: "listTools"},
			sdkTool("echo", `{"text":"hello"}`),
		}
		for _, report := range runSDK(t, everySDK(p.URL, 3, func(int) []sdkOp { return ops })...) {
			wantJSON(t, report.Capabilities, `{"extensions":{"com.example/backend":{"tier":"gold"}}}`)
			got := report.Outcomes
			got[0].wantResult(t, items("mcp", 5)).wantNotifications(t, `{"params":{"stage":"start"}}`, `{"params":{"stage":"done"}}`)
			got[1].wantError(t, -32602, "Invalid params for acme/search: query: ")
			got[2].wantError(t, -32602, "Invalid params for acme/search: limit: ")
			got[3].wantResult(t, `{"healthy":true}`)
			wantJSON(t, got[4].wantError(t, 409, "out of stock").Error.Data, `{"sku":"a1"}`)
			got[5].wantResult(t, `{"tools":[{"name":"echo","description":"Say it back","inputSchema":{"required":["text"]}},{"name":"greet"}]}`)
			got[6].wantResult(t, `{"content":[{"type":"text","text":"hello"}]}`)
		}
	})
}

// The SDK numbers requests and progress tokens alike in every client, so all of them collide at the proxy.
func TestFiftyClientsGetOnlyTheirOwnNotifications(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, backendEra era) {
		p, _ := startFront(t, backendEra)
		sessions := everySDK(p.URL, 50, func(i int) []sdkOp {
			echo := sdkTool("echo", fmt.Sprintf(`{"text":"client%d"}`, i))
			echo.Progress = true
			return []sdkOp{sdkRequest("acme/search", fmt.Sprintf(`{"query":"client%d"}`, i)), echo}
		})
		for i, report := range runSDK(t, sessions...) {
			name := fmt.Sprintf("client%d", i)
			report.Outcomes[0].wantResult(t, items(name, 5)).wantNotifications(t,
				`{"method":"acme/searchProgress","params":{"stage":"start","query":"`+name+`"}}`,
				`{"method":"acme/searchProgress","params":{"stage":"done","query":"`+name+`"}}`)
			report.Outcomes[1].wantResult(t, `{"content":[{"text":"`+name+`"}]}`).wantNotifications(t,
				`{"method":"notifications/progress","params":{"message":"`+name+`"}}`)
		}
	})
}

func TestCancelReachesAnMCPUpstream(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, backendEra era) {
		p, backend := startFront(t, backendEra)
		for _, e := range []era{modern, legacy} {
			c := p.connect(t, e)
			var call stream
			backend.expectLog(t, "hanging", func() { call = c.start("acme/hang", `{}`) })
			backend.expectLog(t, "cancelled", func() { c.cancel(call) })
		}
	})
}

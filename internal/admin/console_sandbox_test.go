package admin_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"
)

const orderDesk = `
admin: {capture: true}
upstreams: {shop: {type: http, url: "${{ env.SHOP }}"}}
tools:
  get_order:
    params: {id: integer, note: {type: string, optional: true}}
    result: {id: integer, status: string}
    steps: [{if: params.id == 0, fail: {code: 404, message: No such order}}]
    http: {upstream: shop, path: "/orders/${{ params.id }}"}
    respond: {id: "${{ response.body.id }}", status: "${{ response.body.status }}"}
resources:
  "orders://{id}": {respond: "Order ${{ params.id }}"}
  "help://orders": {respond: Help}
`

func TestConsoleShowsASandbox(t *testing.T) {
	p := start(t, orderDesk, "*")
	p.api("PUT /api/sandboxes/job-17", `{"stubs": [{"route": "get_order", "when": {"id": 17}, "respond": {"id": 17, "status": "lost"}, "times": 2}]}`).want(http.StatusOK)
	p.call("tools/call", `{"name":"get_order","arguments":{"id":1}}`)
	b := openBrowser(t)
	b.do(chromedp.Navigate(p.admin + "/#sandboxes"))
	b.see("#sandboxes", "job-17")
	b.click("#sandboxes button")
	b.see("#stubs", "get_order", `{"id":17}`, "0 of 2")

	b.click(`nav a[href="#routes"]`)
	b.pick("tool", "get_order")
	b.enter(`[name="id"]`, "17")
	b.click("#run")
	b.see("#events", "lost")
	b.click(`nav a[href="#sandboxes"]`)
	b.see("#stubs", "1 of 2")
	b.shoot("sandbox")

	p.call("tools/call", `{"name":"get_order","arguments":{"id":18}}`, "Mock-Sandbox", "job-17")
	b.click(`nav a[href="#calls"]`)
	b.see(".side", "2 of 2 calls")
	b.see(".detail", "job-17", "No stub fitted", "id is 18, but should be 17")
	b.click(".as-stub")
	b.shoot("sandbox-call")
	b.click(`a[href="#calls/1"]`)
	b.see(".detail", "stub 0", "config tests have none")
	p.api("DELETE /api/sandboxes/job-17", "").want(http.StatusNoContent)
	p.call("resources/read", `{"uri":"orders://9"}`, "Mock-Sandbox", "job-17")
	b.see(".detail", "Order 9")

	b.click(`nav a[href="#sandboxes"]`)
	b.eval("window.confirm = () => true")
	b.click(".delete")
	b.see("main", "No sandboxes")
	b.click(`nav a[href="#calls"]`)
	b.see(".side", "1 of 1 calls")
}

// TestConsoleTurnsACallIntoAStubAndATest pastes each text where it belongs.
func TestConsoleTurnsACallIntoAStubAndATest(t *testing.T) {
	live, mock, b := start(t, orderDesk), start(t, orderDesk, "*"), openBrowser(t)
	for i, c := range []struct{ method, params, answer string }{
		{"tools/call", `{"name":"get_order","arguments":{"id":7,"note":"${{ 1 / 0 }}"}}`, `"structuredContent":{"id":7,"status":"shipped"}`},
		{"tools/call", `{"name":"get_order","arguments":{"id":0}}`, `"isError":true`},
		{"resources/read", `{"uri":"orders://9"}`, `"text":"Order 9"`},
		{"resources/read", `{"uri":"help://orders"}`, `"text":"Help"`},
	} {
		live.call(c.method, c.params).want(http.StatusOK, c.answer)
		b.do(chromedp.Navigate(live.admin + "/#calls/" + strconv.Itoa(i+1)))
		b.see(".facts", "#"+strconv.Itoa(i+1))
		b.click(".as-stub")
		mock.api("PUT /api/sandboxes/pasted", `{"stubs": [`+b.eval(element("#reuse")+".textContent")+`]}`).want(http.StatusOK)
		mock.call(c.method, c.params, "Mock-Sandbox", "pasted").want(http.StatusOK, c.answer)
		mock.api("GET /api/sandboxes/pasted", "").want(http.StatusOK, `"hits":1`)

		b.click(".as-test")
		b.see("#reuse", "name:", "expect:")
		live.save(orderDesk + "tests:\n" + b.eval(element("#reuse")+".textContent"))
		live.api("POST /api/reload", "").want(http.StatusOK) // a reload runs the tests
	}
}

// A mock's answer depends on the sandbox's state and earlier calls, and has values that a test would make up differently.
func TestConsoleTurnsAMockedCallIntoATestThatPasses(t *testing.T) {
	const config = `
upstreams: {shop: {type: http, url: "${{ env.SHOP }}"}}
tools:
  count: {steps: [{state: {incr: n}, as: n}], respond: {n: "${{ n }}"}}
  get_order: {params: {id: integer}, result: {id: integer, status: string, note: string}, http: {upstream: shop, path: /}}
`
	p, b := start(t, config, "*"), openBrowser(t)
	p.api("PUT /api/sandboxes/a", `{"state": {"n": 10}}`).want(http.StatusOK)
	for _, params := range []string{`{"name":"count"}`, `{"name":"count"}`, `{"name":"get_order","arguments":{"id":7}}`} {
		p.call("tools/call", params, "Mock-Sandbox", "a").want(http.StatusOK)
	}
	b.do(chromedp.Navigate(p.admin + "/#sandboxes"))
	b.see("#sandboxes", "a")
	b.click("#sandboxes button")
	for id, want := range map[string]string{"2": `{"result":{"n":12}}`, "3": `{"result":{"id":7}}`} {
		b.do(chromedp.Navigate(p.admin + "/#calls/" + id))
		b.see(".facts", "#"+id)
		b.click(".as-test")
		b.see("#reuse", want)
		p.save(config + "tests:\n" + b.eval(element("#reuse")+".textContent"))
		p.api("POST /api/reload", "").want(http.StatusOK)
	}
}

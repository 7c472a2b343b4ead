package admin_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"mcpproxy/internal/protocol"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save pictures of the console")

const (
	markup    = `<img src=x onerror="window.ran=1"><i id=planted>x</i>`
	clerksKey = "key-of-the-clerk-012345"
	storeroom = `
server: {name: storeroom}
admin: {capture: true, token: ` + adminToken + `}
auth: {api_keys: {clerk: {key: ` + clerksKey + `, scopes: [read]}}}
upstreams:
  shop: {type: http, url: "${{ env.SHOP }}"}
  billing: {type: http, url: "${{ env.SHOP }}/broken", retries: 0}
notifications:
  shop/orderProgress: {description: Says how far a lookup has come., params: {stage: string}}
methods:
  shop/getOrder:
    description: Look up an order, with its status and total.
    allow: '"read" in caller.scopes'
    params:
      id: {type: integer, minimum: 1, description: The number on the receipt.}
      currency: {type: string, enum: [EUR, USD], default: EUR}
    result: {id: integer, status: string, total: number}
    steps:
      - notify: {method: shop/orderProgress, params: {stage: fetching}}
      - {state: {incr: lookups}, as: lookups}
      - sleep: 2ms
    http: {upstream: shop, path: "/orders/${{ params.id }}"}
    respond: ${{ response.body }}
  shop/refund: {description: Pay an order back., allow: '"write" in caller.scopes', respond: {}}
  billing/getInvoice: {description: Fetch an order's invoice., http: {upstream: billing, path: /invoice}}
prompts:
  apology: {description: Draft a note about a late order., params: {name: string}, respond: "Apologise to ${{ params.name }}."}
resources:
  "orders://{id}": {description: An order as text., respond: "Order ${{ params.id }}"}
tools:` + restock
	withMarkup = storeroom + `
  echo:
    description: '` + markup + `'
    params: {text: {type: string, description: '` + markup + `'}}
    respond: ${{ params.text }}
`
)

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not installed")
	}
	must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	must(b.t, err)
	return value
}

func (b browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.eval(condition) != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s on a page that says:\n%s", condition, b.eval("document.body.innerText"))
		}
	}
}

func element(selector string) string {
	return "document.querySelector(" + string(protocol.Quote(selector)) + ")"
}

// see waits until an element shows each text.
func (b browser) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(element(selector) + "?.checkVisibility() && " + element(selector) + ".innerText.includes(" + string(protocol.Quote(text)) + ")")
	}
}

// click finds and clicks in one turn of the page, since a poll may redraw a list at any time.
func (b browser) click(selector string) {
	b.t.Helper()
	b.until("(e => Boolean(e?.checkVisibility() && !e.disabled && !e.click()))(" + element(selector) + ")")
}

func (b browser) enter(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b browser) pick(kind, name string) {
	b.t.Helper()
	b.click(`a[href="#routes/` + kind + "/" + strings.ReplaceAll(name, "/", "%2F") + `"]`)
	b.see(".detail h1", name)
}

func (b browser) shoot(name string) {
	for _, scheme := range []string{"dark", "light"} {
		if *screenshots == "" {
			return
		}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		must(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600))
	}
}

func (b browser) wantNoMarkup() {
	b.t.Helper()
	if got := b.eval(`[window.ran, document.querySelector('#planted, main img')].some(Boolean)`); got != "false" {
		b.t.Fatal("markup became part of the page")
	}
}

func TestConsole(t *testing.T) {
	p := start(t, storeroom)
	b := openBrowser(t)
	b.do(chromedp.Navigate(p.admin))
	b.enter("#token", "not-the-token\r")
	b.see("#login", "That is not the token")
	b.shoot("login")
	b.enter("#token", adminToken+"\r")

	// Routes, their schemas, and tries.
	b.see(".detail", "shop/getOrder", "The number on the receipt.", "minimum: 1", `"read" in caller.scopes`)
	b.pick("method", "shop/refund")
	b.click("#run")
	b.see("#events", "Unauthorized")
	b.enter("#credential", clerksKey)
	b.click("#run")
	b.see("#events", "not allowed")
	b.pick("method", "billing/getInvoice")
	b.click("#run")
	b.see("#events", "billing")
	b.pick("tool", "restock")
	b.click("#run")
	b.see("#events", "notifications/progress", "How many?") // while the call is still open
	b.enter("[name=count]", "12")
	b.shoot("question")
	b.click(".accept")
	b.see("#events", "Ordered 12.")
	b.pick("method", "shop/getOrder")
	b.enter("[name=id]", "17")
	b.click("#run")
	b.see("#events", "fetching", "shipped")
	b.shoot("routes")

	b.click(`a[href="#calls"]`)
	b.see("#timeline", "notify", "as lookups", "sleep", "→ shop", "GET 200")
	b.see(".detail", "/orders/17", "clerk")
	b.shoot("calls")

	b.click(`a[href="#upstreams"]`)
	b.see(".page", "Answering", "failing", "Last error")
	b.shoot("upstreams")

	b.click(`a[href="#config"]`)
	p.save(strings.Replace(withMarkup, "description: '", "descripton: '", 1)) //nolint:misspell // the mistake is the input
	b.click(".reload")
	b.see(".problem", "mcpproxy.yaml:39:5", markup)
	b.shoot("config")
	b.wantNoMarkup()
	p.save(withMarkup)
	b.click(".reset-mock")
	b.see(".page", "The mock state was reset")

	// Markup in a description, a param and a name stays text.
	b.click(`a[href="#routes"]`)
	b.enter("#search", "echo")
	b.see(".side", "1 of 8 routes", markup)
	b.pick("tool", "echo")
	b.see("#description", markup)
	b.see(".property", markup)
	b.enter("[name=text]", markup)
	b.click("header .quiet")
	b.click("#run")
	quoted := strings.ReplaceAll(markup, `"`, `\"`)
	b.see("#events", quoted)
	b.wantNoMarkup()
	p.call(quoted, `{"text":"`+quoted+`"}`, "X-Api-Key", clerksKey)
	b.click(`a[href="#calls"]`)
	b.see(".side", " calls", markup)
	b.click(".item")
	b.see(".detail", markup, quoted)
	b.wantNoMarkup()
	b.click(".clear")
	b.see(".items", "No calls")
	b.until(element("#trouble") + ".hidden")
	b.until(`performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))`)
}

const guardedShop = `
upstreams:
  shop: {type: http, url: "${{ env.SHOP }}"}
flows:
  find_order:
    params: {id: integer}
    http: {upstream: shop, path: "/orders/${{ params.id }}"}
methods:
  shop/cancel:
    as_tool: cancel_order
    params: {id: integer, store: string}
    steps:
      - {call: {flow: find_order, params: {id: "${{ params.id }}"}}, as: order}
    respond: Cancelled a ${{ order.status }} order in ${{ params.store }}.
tools:
  opening_hours: {respond: 9 to 5}
rules:
  - {match: {upstream: shop}, fixed: {store: north}}
  - {match: {name: cancel_order}, confirm: The customer will be told.}
`

func TestConsoleShowsRulesAndFlows(t *testing.T) {
	p := start(t, guardedShop)
	b := openBrowser(t)
	b.do(chromedp.Navigate(p.admin))
	b.pick("tool", "opening_hours")
	b.until(`!/Rules|confirm/.test(` + element(".detail") + `.innerText)`)
	b.pick("method", "shop/cancel")
	b.see(".detail", "needs confirmation, which a method can't ask for")
	b.pick("tool", "cancel_order")
	b.see(".detail", "asks to confirm")
	b.see(".facts", "Rules", "mcpproxy.yaml:18, mcpproxy.yaml:19")
	b.until(element("[name=store]") + " === null")

	b.enter("[name=id]", "17")
	b.click("#run")
	b.see("#events", "The customer will be told.\n\nRun cancel_order with these arguments?\n  id: 17")
	b.shoot("confirm")
	b.click(".accept + button")
	b.see("#events", "declined", "cancel_order was not run")
	b.click("#run")
	b.click(".accept")
	b.see("#events", "Cancelled a shipped order in north.")

	b.click(`a[href="#calls"]`)
	b.see("#timeline", "as order", "→ shop")
	b.shoot("flow")
	got := b.eval(`[...document.querySelectorAll('#timeline .span')].map(row => row.style.getPropertyValue('--depth') + ' ' + row.querySelector('b').innerText)`)
	if want := "0 ask,0 call,1 http,2 → shop,0 respond"; got != want {
		t.Errorf("the timeline has %q, want %q", got, want)
	}
}

package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"mcpproxy/upstream/signin"
)

const signedInShops = `
x-endpoints: &endpoints {client_id: console, authorize_url: "${{ env.SHOP }}/authorize", token_url: "${{ env.SHOP }}/token"}
upstreams:
  shared: {type: http, url: "${{ env.SHOP }}", auth: {sign_in: *endpoints}}
  personal: {type: http, url: "${{ env.SHOP }}", auth: {sign_in: {<<: *endpoints, per_caller: true}}}
  open: {type: http, url: "${{ env.SHOP }}"}
methods:
  shop/echo: {http: {upstream: shared, path: /echo}}
`

// storeSignIn does what login does last.
func (p *proxy) storeSignIn(upstream, caller string, s signin.Session) {
	table := p.Table()
	defer table.Release()
	_, vault, err := table.SignIn(p.t.Context(), upstream)
	must(p.t, err)
	s.AccessToken, s.ClientSecret = "planted-access-token", "planted-client-secret"
	must(p.t, vault.Put(p.t.Context(), caller, &s))
}

func TestConsoleShowsWhoIsSignedIn(t *testing.T) {
	p := start(t, signedInShops)
	b := openBrowser(t)
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "UTC"})
	must(t, err)
	_, err = chromedp.Call(b.ctx, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en-GB"})
	must(t, err)
	b.do(chromedp.Navigate(p.admin))
	b.click(`a[href="#upstreams"]`)
	b.see(".page", "Nobody. Run: mcpproxy login shared", "Nobody. Run: mcpproxy login personal --caller ID")

	const refresh = "planted-refresh-token"
	expires := time.Date(2099, 3, 4, 17, 30, 0, 0, time.UTC)
	p.storeSignIn("shared", "", signin.Session{Expires: expires, RefreshToken: refresh})
	p.storeSignIn("personal", "", signin.Session{}) // from before per_caller
	p.storeSignIn("personal", "ann", signin.Session{Expires: expires})
	p.storeSignIn("personal", "bob", signin.Session{RefreshToken: refresh, Revoked: true, Failure: "it was revoked"})
	p.storeSignIn("personal", "cy", signin.Session{Expires: time.Unix(1, 0), RefreshToken: refresh})
	p.storeSignIn("personal", markup, signin.Session{})
	p.call("shop/echo", `{}`).want(200, "Bearer")
	b.see(".page", "All callers: until the service ends it. Its token is renewed at 04/03/2099, 17:30:00", "ann: until 04/03/2099, 17:30:00\n",
		"bob: needs a new login (it was revoked)", "cy: until the service ends it. Its token is renewed at the next call", markup+": until the token is refused")
	b.shoot("sign-ins")
	b.wantNoMarkup()
	page := b.eval("document.documentElement.outerHTML")
	if strings.Count(page, "All callers") != 1 || strings.Count(page, "Signed in") != 2 || strings.Contains(page, "planted-") {
		t.Errorf("the page has a token, or a sign-in that is not in use:\n%s", page)
	}
	p.api("GET /api/upstreams", "").want(200, "sign_ins").without("planted-")
}

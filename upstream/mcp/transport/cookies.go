package transport

import (
	"net/http"
	"net/url"

	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// sessionCookies keeps the cookies of one legacy session, such as the one by which a load balancer finds its server.
type sessionCookies struct{ *credentials.Jar }

// cookiesOf gives a store with the cookies of the reply that opened a session, or nil if that set none.
func cookiesOf(resp *http.Response) upstream.CookieStore {
	if resp.Header["Set-Cookie"] == nil {
		return nil
	}
	cookies := sessionCookies{credentials.NewJar()}
	cookies.Take(resp.Request.URL, resp.Header)
	return cookies
}

// AddTo leaves the request's own cookies in place, since a session outlasts a renewed login.
func (c sessionCookies) AddTo(header http.Header, address *url.URL) {
	own := upstream.Cookies(header)
	c.Jar.AddTo(header, address)
	upstream.SetCookies(header, own)
}

package config

import "strings"

// shortestAdminToken keeps the token long enough to be masked, and to outlast guessing.
const shortestAdminToken = 16

// Admin is the operator's listener: metrics, the admin API and the console.
type Admin struct {
	Origin
	Listen  string `key:"listen" doc:"HOST:PORT or unix:PATH for metrics, the admin API and the console. Default: they are off."`
	Token   string `key:"token" doc:"The bearer token that the admin API and the console then need, of 16 characters or more. Beyond loopback only /metrics is served without one."`
	Capture bool   `key:"capture" doc:"Keep params, results and upstream bodies in the journal of calls, as --mock does."`
}

func (a *Admin) check(c *checker) {
	if c.given("listen") {
		a.Listen = c.listenAddress("listen", a.Listen)
	}
	if c.given("token") && (len(a.Token) < shortestAdminToken || strings.ContainsFunc(a.Token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		c.invalid("token", "make one with: openssl rand -hex 24", "must be %d or more ASCII characters, with no spaces", shortestAdminToken)
	}
}

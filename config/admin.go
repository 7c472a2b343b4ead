package config

// Admin is the operator's listener: metrics, the admin API and the console.
type Admin struct {
	Origin
	Listen  string `key:"listen" doc:"HOST:PORT or unix:PATH for metrics, the admin API and the console. Default: they are off."`
	Token   string `key:"token" credential:"true" doc:"The bearer token that the admin API and the console then need. Beyond loopback it must have 16 characters or more, and only /metrics is served without one."`
	Capture bool   `key:"capture" doc:"Keep params, results and upstream bodies in the journal of calls, as --mock does."`
}

func (a *Admin) check(c *checker) {
	if c.given("listen") {
		a.Listen = c.listenAddress("listen", a.Listen, "9090")
	}
	c.bearerText("token", a.Token)
}

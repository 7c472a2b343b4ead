package e2e

import (
	"strings"
	"testing"
)

func TestSignInMistakesSayWhatToDo(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	changed := func(old, to string) string { return strings.Replace(hostedMCP, old, to, 1) }
	noAuth := changed("auth: {sign_in: {}}, ", "")
	for _, c := range []struct{ config, command, want string }{
		{noAuth, "list", "give it auth: {sign_in: {}} and run mcpproxy login"},
		{noAuth, "login tracker", "give it auth: {sign_in: {}}"},
		{noAuth, "call --url URL/mcp -H Authorization:bad whoami", "it refuses that Authorization header"},
		{hostedMCP, "login", "name an upstream; those with auth.sign_in: tracker"},
		{hostedMCP, "logout tracer", "those with auth.sign_in: tracker"},
		{hostedMCP + "store: memory", "check", `store: memory can't keep the sign-in to upstream "tracker"`},
		{changed("sign_in", "oauth2"), "check", "write sign_in: {}"},
		{changed("sign_in", "login"), "check", "write sign_in: {}"},
		{changed("{}", "{redirect_port: 70000}"), "check", "must be from 1 to 65535"},
		{changed("URL/mcp", "URL"), "login tracker", "its url answers 404"},
		{changed("URL", strings.Replace(h.URL, "127.0.0.1", "localhost", 1)), "login tracker", "if the first is this same server, use that as the url"},
		{changed("{}", "{per_caller: true}") + twoCallers, "login tracker --caller anne", `auth.api_keys has no caller "anne"`},
	} {
		r := runSigningIn(t, h.setup(t, c.config), strings.Fields(strings.Replace(c.command, "URL", h.URL, 1))...)
		wantText(t, r.Stdout+r.Stderr, c.want)
	}
}

func TestLoginHintNamesTheConfig(t *testing.T) {
	t.Parallel()
	s := startHosted(t).setup(t, hostedREST)
	s.Dir.write(t, "my layer.yaml", "log: {level: info}")
	s.Args = []string{"-c", configName, "-c", "my layer.yaml"}
	p := startProxy(t, s)
	wantText(t, p.waitLog(t, "nobody is signed in", 1), "mcpproxy login tracker -c "+configName+" -c 'my layer.yaml'")
	wantEqual(t, "a client is shown a path", strings.Contains(p.connect(t, modern).call("acme/me", `{}`).Error.Message, "layer"), false)
	wantText(t, runSigningIn(t, s, "login", "tracker").wantExit(t, 0).Stdout, "the tokens are in "+strings.TrimPrefix(s.Env[0], "XDG_STATE_HOME="))
}

package compile

import (
	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/template"
)

// login compiles the steps of an upstream's login. It gives nil after reporting a problem.
func (c *Compiler) login(upstream string, decl *config.Login) *backend.LoginSteps {
	if !c.checkLoginSteps(decl.Steps) {
		return nil
	}
	b := c.NewBlock(&Route{Kind: protocol.Method, Name: upstream, Decl: &config.Route{}})
	b.Secrets = true
	b.Hide("login", "login is what these steps respond with, so they can't read it")
	b.Hide("params", "params can't be read here, since a login serves every route")
	b.Hide("response", "there is no response yet: no http step comes before this")
	b.Facts.Steps = b.Steps(decl.Steps)
	return &backend.LoginSteps{Program: &b.Facts.Program, Calls: b.Facts.Backends, Hash: template.Digest(b.Facts.Dependencies()...)}
}

func (c *Compiler) checkLoginSteps(steps []*config.Step) bool {
	ok := true
	for _, s := range steps {
		switch {
		case s == nil || s.Value == nil:
		case s.Is(config.InLogin):
			ok = c.checkLoginSteps(s.Children()) && ok
		default:
			c.Hint(s.Pos(), "a login can't have this step", "use one of http, let, sleep, each, repeat, parallel, fail, respond")
			ok = false
		}
	}
	return ok
}

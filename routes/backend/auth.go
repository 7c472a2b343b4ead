package backend

import (
	"net/url"

	"mcpproxy/config/node"
	"mcpproxy/routes/template"
)

// compileAuth compiles all of an upstream's auth but its login, and gives the secrets that are written in it.
func (b *Backend) compileAuth(n *template.Names) (secrets []string) {
	if address, err := url.Parse(b.Decl.URL); err == nil && address.User != nil {
		password, _ := address.User.Password()
		secrets = []string{password, basicToken(address.User.Username(), password)}
	}
	var a authorization
	switch decl := b.Decl.Auth; {
	case decl == nil:
		return secrets
	case decl.Bearer != nil && decl.Bearer.Kind == node.Object:
		return append(secrets, b.compilePerCaller(n, decl.Bearer)...)
	case decl.Bearer != nil:
		a.secret = n.Compile(decl.Bearer)
	case decl.Basic != nil && decl.Basic.Username != nil:
		a.user, a.secret = n.Compile(decl.Basic.Username), n.Compile(decl.Basic.Password)
	case decl.SignIn != nil:
		b.compileSignIn(decl.SignIn)
		return append(secrets, decl.SignIn.ClientSecret)
	case decl.OAuth2 != nil:
		return append(secrets, b.compileOAuth(n, decl.OAuth2))
	}
	user, fixedUser := a.user.Constant()
	secret, fixedSecret := a.secret.Constant()
	if !fixedUser || !fixedSecret {
		b.authorization = &a
		return secrets
	}
	more, err := a.set(b.fixed, user, secret)
	n.Check(b.Decl.At("auth"), err)
	return append(secrets, more...)
}

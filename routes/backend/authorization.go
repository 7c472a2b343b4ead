package backend

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// authorization is an Authorization header that is written in the config.
type authorization struct {
	// user is nil for a bearer token.
	user, secret *template.Template
	// perCaller means that secret gives a map of tokens, by the id of their caller.
	perCaller bool
}

// set adds the header, unless the token or user is nil, and gives what must be masked.
func (a *authorization) set(out http.Header, userValue, secretValue any) ([]string, error) {
	user, userErr := optionalText(userValue)
	secret, secretErr := optionalText(secretValue)
	switch err := errors.Join(userErr, secretErr); {
	case err != nil:
		return nil, err
	case a.user == nil && secret != "":
		return []string{secret}, setHeader(out, "Authorization", "Bearer "+secret)
	case userValue == nil:
		return nil, nil
	case strings.Contains(user, ":"):
		return nil, errors.New("the user name of basic authentication can't hold a colon")
	}
	token := basicToken(user, secret)
	return []string{secret, token}, setHeader(out, "Authorization", "Basic "+token)
}

// authorize adds the header of a caller's own credential.
func (a *authorization) authorize(r *engine.Runner, upstream string, out http.Header) (err error) {
	user, userErr := a.user.Value(r.Scope)
	secret, secretErr := a.secret.Value(r.Scope)
	if err := errors.Join(userErr, secretErr); err != nil {
		return err
	}
	if a.perCaller {
		if secret, err = a.callerToken(r, upstream, secret); err != nil {
			return err
		}
	}
	secrets, err := a.set(out, user, secret)
	if err != nil {
		return r.InvalidParams(err)
	}
	r.Credentials.Add(engine.LongEnough(secrets...)...)
	if !a.secret.ReadsName("request") { // or else the caller sent it, and knows it
		r.Credentials.AddTokens(mask.NewSet(secrets...))
	}
	return nil
}

func optionalText(v any) (string, error) {
	if v == nil {
		return "", nil
	}
	return expr.Text(v)
}

func basicToken(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

package routes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/mask"
)

type header struct {
	name  string
	value *template
	// private means that its value may be a credential.
	private bool
	// secret means that the caller does not know it, so that results must not show it if it is one.
	secret bool
}

func (n *names) headers(decl config.Map[*node.Node]) []header {
	var headers []header
	for _, e := range decl {
		if !httpguts.ValidHeaderFieldName(e.Key) {
			n.errorf(e.Pos, "%q is not a valid header name", e.Key)
		}
		h := header{name: http.CanonicalHeaderKey(e.Key), value: n.template(e.Value)}
		h.private = mask.MayNameCredential(h.name) || h.value.readsName("request") || h.value.readsName("caller")
		headers = append(headers, h)
	}
	return headers
}

// header gives the upstream's headers for this call, with those of a step on top.
func (s *service) header(r *run, more []header) (http.Header, error) {
	out := make(http.Header, len(s.fixed)+4)
	if r.loginJar == nil {
		s.forward(out, r.call)
	}
	for name, values := range s.fixed {
		out[name] = slices.Clip(values)
	}
	err := r.setHeaders(out, s.headers)
	if err == nil && r.loginJar == nil {
		err = r.setHeaders(out, s.loginHeaders)
	}
	if err == nil && s.authorization != nil {
		err = s.authorization.authorize(r, out)
	}
	if err == nil {
		err = r.setHeaders(out, more)
	}
	return out, err
}

func (s *service) hasHeaders() bool {
	return len(s.fixed)+len(s.headers)+len(s.forwarded) > 0 || s.decl.Auth != nil
}

func (r *run) setHeaders(out http.Header, headers []header) error {
	for _, h := range headers {
		v, err := h.value.eval(r)
		if err != nil {
			return err
		}
		if err := setHeader(out, h.name, v); err != nil {
			return r.unsendable(err)
		}
		if h.private {
			r.private.addHeader(out, h.name)
		}
		if h.secret {
			var found mask.Credentials
			for _, guess := range guesses(h.name, out.Get(h.name)) {
				found.Note(h.name, guess)
			}
			r.private.addTokens(mask.NewSet(found.Secrets...))
		}
	}
	return nil
}

// setHeader leaves nil out, and refuses a value that would not arrive as it is.
func setHeader(out http.Header, name string, v any) error {
	if v == nil {
		return nil
	}
	text, err := expr.Text(v)
	if err != nil {
		return err
	}
	if !httpguts.ValidHeaderFieldValue(text) || text != strings.Trim(text, " \t") {
		return fmt.Errorf("the header %s can't hold a line break, a control character or space at either end", name)
	}
	out[name] = []string{text}
	return nil
}

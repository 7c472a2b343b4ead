package backend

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
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// Header is a header whose value is a template.
type Header struct {
	Name  string
	value *template.Template
	// private means that its value may be a credential, and so is masked in errors.
	private bool
	// secret means that the caller did not send that credential, so results must not show it either.
	secret bool
}

// CompileHeaders compiles the headers of an upstream or a step.
func CompileHeaders(n *template.Names, decl config.Map[*node.Node]) (headers []Header) {
	for _, e := range decl {
		if !httpguts.ValidHeaderFieldName(e.Key) {
			n.Errorf(e.Pos, "%q is not a valid header name", e.Key)
		}
		h := Header{Name: http.CanonicalHeaderKey(e.Key), value: n.Compile(e.Value)}
		h.private = mask.MayNameCredential(h.Name) || h.value.ReadsName("request") || h.value.ReadsName("caller")
		headers = append(headers, h)
	}
	return headers
}

// Header gives the upstream's headers for this call, with those of a step on top.
func (b *Backend) Header(r *engine.Runner, more []Header) (http.Header, error) {
	out := make(http.Header, len(b.fixed)+4)
	if r.Callee.Mocked { // a mock needs no credentials
		return out, SetHeaders(r, out, more)
	}
	inLogin := loginJar(r.Ctx) != nil
	if !inLogin {
		b.forward(r, out)
	}
	for name, values := range b.fixed {
		out[name] = slices.Clip(values)
	}
	err := SetHeaders(r, out, b.headers)
	if err == nil && !inLogin {
		err = SetHeaders(r, out, b.loginHeaders)
	}
	if err == nil && b.authorization != nil {
		err = b.authorization.authorize(r, b.Name, out)
	}
	if err == nil {
		err = SetHeaders(r, out, more)
	}
	return out, err
}

// SetHeaders evaluates headers into out.
func SetHeaders(r *engine.Runner, out http.Header, headers []Header) error {
	for _, h := range headers {
		v, err := h.value.Value(r.Scope)
		if err != nil {
			return err
		}
		if err := setHeader(out, h.Name, v); err != nil {
			return r.InvalidParams(err)
		}
		if h.private {
			noteHeader(r.Invocation, out, h.Name)
		}
		if h.secret {
			var found mask.Credentials
			for _, guess := range engine.HeaderCredentials(h.Name, out.Get(h.Name)) {
				found.Note(h.Name, guess)
			}
			r.Credentials.AddTokens(mask.NewSet(found.Secrets...))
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

// noteHeader has a header masked in an invocation's errors.
func noteHeader(inv *engine.Invocation, header http.Header, name string) {
	for _, value := range header[name] {
		inv.Credentials.Add(engine.HeaderCredentials(name, value)...)
	}
}

func (b *Backend) compileForwarded(c *template.Compiler) {
	at := b.Decl.At("forward_headers")
	for _, name := range b.Decl.ForwardHeaders {
		lower := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*"):
			c.Hint(at, fmt.Sprintf("%q is not a valid header name", name), "name each header in full")
		case belongsToHop(lower):
			c.Hint(at, fmt.Sprintf("%s can't be forwarded: it describes the caller's own connection or message", name), "remove it")
		default:
			b.forwarded = append(b.forwarded, http.CanonicalHeaderKey(name))
			b.Reads.Note([]string{"request", "headers", lower})
		}
	}
}

func belongsToHop(name string) bool {
	return strings.HasPrefix(name, "mcp-") || strings.HasPrefix(name, "proxy-") || slices.Contains([]string{
		"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host",
		"content-length", "content-type", "content-encoding", "accept-encoding", "last-event-id",
	}, name)
}

// forward copies the caller's headers that the upstream is to get.
func (b *Backend) forward(r *engine.Runner, out http.Header) {
	for _, name := range b.forwarded {
		values := r.Header[name]
		if len(values) > 0 && !r.Caller.TokenIn(values) && !httpguts.HeaderValuesContainsToken(r.Header["Connection"], name) {
			out[name] = slices.Clip(values)
			noteHeader(r.Invocation, out, name)
		}
	}
}

// NoteCallerHeaders notes as credentials those of the caller's headers that the upstream gets, whether or not this
// invocation sent them: a result from the cache may hold one that only an earlier call sent.
func (b *Backend) NoteCallerHeaders(inv *engine.Invocation) {
	for _, path := range b.Reads.Paths {
		if len(path) > 2 && path[0] == "request" && path[1] == "headers" {
			noteHeader(inv, inv.Header, http.CanonicalHeaderKey(path[2]))
		}
	}
}

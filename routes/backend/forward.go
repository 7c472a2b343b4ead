package backend

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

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
// invocation sent them: an answer from the cache may hold one that only an earlier call sent.
func (b *Backend) NoteCallerHeaders(inv *engine.Invocation) {
	for _, path := range b.Reads.Paths {
		if len(path) > 2 && path[0] == "request" && path[1] == "headers" {
			noteHeader(inv, inv.Header, http.CanonicalHeaderKey(path[2]))
		}
	}
}

package routes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

func (c *compiler) forwardHeaders(s *service) {
	at := s.decl.At("forward_headers")
	for _, name := range s.decl.ForwardHeaders {
		lower := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*"):
			c.hint(at, fmt.Sprintf("%q is not a valid header name", name), "name each header in full")
		case belongsToHop(lower):
			c.hint(at, fmt.Sprintf("%s can't be forwarded: it describes the caller's own connection or message", name), "remove it")
		default:
			s.forwarded = append(s.forwarded, http.CanonicalHeaderKey(name))
			s.reads.note([][]string{{"request", "headers", lower}})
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
func (s *service) forward(out http.Header, c *call) {
	req := c.req
	for _, name := range s.forwarded {
		values := req.Header[name]
		if len(values) > 0 && !req.Caller.tokenIn(values) && !httpguts.HeaderValuesContainsToken(req.Header["Connection"], name) {
			out[name] = slices.Clip(values)
			c.private.addHeader(out, name)
		}
	}
}

// tokenIn reports whether a header holds the token that the caller gave the proxy.
func (c Caller) tokenIn(values []string) bool {
	return c.Token != "" && slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, c.Token) })
}

// visibleHeaders gives the request's headers as expressions see them.
func (req *Request) visibleHeaders() map[string]any {
	fields := HeaderValue(req.Header)
	for name, values := range req.Header {
		if req.Caller.tokenIn(values) {
			delete(fields, strings.ToLower(name))
		}
	}
	return fields
}

package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
)

// NamedSandbox gives the sandbox that a request's header and query name, or "". A table with no sandboxes ignores both.
func NamedSandbox(table *routes.Table, header http.Header, query string) (string, *protocol.Error) {
	if table.Sandboxes() == nil {
		return "", nil
	}
	names := header[sandbox.Header]
	if strings.Contains(query, sandbox.QueryParam) {
		// A name that could not be read must not pass for none, or its test would use what all others share.
		values, err := url.ParseQuery(query)
		if err != nil {
			return "", protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: the URL's query can't be read: %v", err)
		}
		names = slices.Concat(names, values[sandbox.QueryParam])
	}
	return oneSandbox(names...)
}

func oneSandbox(names ...string) (string, *protocol.Error) {
	name, err := sandbox.OneName(names...)
	if err != nil {
		return "", protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: %v", err)
	}
	return name, nil
}

// findSandbox notes the sandbox that the request names, or else the one in which its session was opened.
func (h *httpRequest) findSandbox(table *routes.Table) bool {
	name, problem := NamedSandbox(table, h.r.Header, h.r.URL.RawQuery)
	switch {
	case problem != nil || h.session == nil || h.session.sandbox == "" || table.Sandboxes() == nil:
	case name == "":
		name = h.session.sandbox
	default:
		name, problem = oneSandbox(h.session.sandbox, name)
	}
	if h.req.SandboxName = name; problem != nil {
		h.refuse(http.StatusBadRequest, problem)
	}
	return problem == nil
}

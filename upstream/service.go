// Package upstream talks to the HTTP and MCP services behind the proxy, and keeps their connections across reloads.
package upstream

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"mcpproxy/internal/protocol"
)

// HTTPService is a REST API.
type HTTPService interface {
	// Do sends a request and reads the whole reply, whatever its status. Its errors are *Error or the context's.
	Do(ctx context.Context, req *HTTPRequest) (*HTTPResponse, error)
}

// HTTPRequest is a request with every part already escaped.
type HTTPRequest struct {
	Method string
	// Path is added to the path of the upstream's url, and Query to its query.
	Path, Query string
	// Link, unless empty, takes the place of Path: a URL from one of the upstream's replies, whole or relative.
	Link string
	// Page, unless nil, is what a relative Link is relative to, and BasePath, unless empty, takes the place of the url's path.
	Page     *url.URL
	BasePath string
	// Idempotent means that it is safe to repeat, and Once that it is not, whatever its method.
	Idempotent, Once bool
	// Follows, unless nil, is asked about each redirect. One that it turns down is the reply.
	Follows func(status int, header http.Header) bool
	// Header is handed over to the service, which may change it.
	Header http.Header
	Body   []byte
	// Jar, unless nil, gives and takes cookies, across redirects too.
	Jar CookieStore
}

// HTTPResponse is a whole reply, decompressed.
type HTTPResponse struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is where it came from, after any redirects. It may hold secrets, and may be nil.
	URL *url.URL
}

// MCPService is an MCP server of either era. Its callers never learn which.
type MCPService interface {
	// Call sends a request. Its errors are *protocol.Error when the server answered with one, *Error, or the context's.
	Call(ctx context.Context, call *Call) (*Result, error)
	// Notify sends a notification.
	Notify(ctx context.Context, call *Call) error
	// Catalog gives the last good catalogue without waiting, or nil if the server has never been reached.
	// The same pointer comes back until the content changes.
	Catalog() *Catalog
	// Follow has Options.OnNotice told of updates to exactly the resources that each owner follows, and waits until
	// that holds or ctx ends.
	Follow(ctx context.Context, uris map[Owner][]string)
}

// Call is a request or notification for an MCP server, on behalf of one client.
type Call struct {
	Method string
	// Params has no _meta. Meta has only the keys that go from end to end.
	Params, Meta protocol.Object
	// Header has the upstream's configured headers, evaluated for this caller.
	Header http.Header
	// Identity, unless nil, stands for Header in choosing a legacy session. It leaves out credentials that get renewed.
	Identity http.Header
	Owner    Owner
	// Unidentified means that nothing tells this client from others with the same Owner.
	Unidentified bool
	Client       protocol.Client
	// Progress asks for progress notifications, and LogLevel, unless empty, for log messages.
	Progress bool
	LogLevel protocol.LogLevel
	// Listener, unless nil, hears this call's notifications.
	Listener Listener

	// Asks lets the server's questions through, as a pending result. Patience is how long the answers may take.
	Asks     bool
	Patience time.Duration
	// State and Answers take up a call whose result was pending.
	State   string
	Answers protocol.Raw

	// relay takes a legacy server's questions, and opened hears that a subscription has begun. Either may be nil.
	relay  *teller
	opened signal
}

// Listener hears the notifications of one call: in order, on the goroutine that made the call, before it returns.
type Listener interface {
	// Notified gets params without a progress token, and only the end-to-end part of their _meta.
	// An error ends the call with that error.
	Notified(method string, params, meta protocol.Object) error
}

// Result is an MCP server's answer, less what belongs to that hop.
type Result struct {
	// Fields has no resultType and no _meta. Meta has only the keys that go from end to end.
	Fields, Meta protocol.Object
	// Pending is set, in place of Fields, when the server has questions.
	Pending *protocol.Pending
}

// Catalog is what an MCP server offers, with each entry as the server wrote it. It is never changed.
type Catalog struct {
	Extensions                           protocol.Object
	Tools, Prompts, Resources, Templates []protocol.Object
	// HasResources and Completes are what the server declared.
	HasResources, Completes bool
}

// Error is a failure to get an answer from an upstream.
type Error struct {
	// Code is protocol.CodeBadUpstream, CodeUnavailable or CodeTimeout.
	Code int
	// Reason completes the sentence "upstream NAME …". It is shown to the caller, so it has no URL and no secret.
	Reason string
	// Status is the HTTP status, if there was one.
	Status int
	// Cause is for the log alone, and may be nil.
	Cause error

	// unsent means that the request surely never left, and passing that another try may well succeed.
	unsent, passing bool
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Reason
	}
	return e.Reason + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

package routes

import (
	"net/http"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Request is a call from a client of any era.
type Request struct {
	// Method is the JSON-RPC method, such as tools/call.
	Method string
	// Params has no _meta, and Meta is all of it.
	Params, Meta protocol.Object
	// Header is nil over stdio.
	Header http.Header
	// Version is only shown to expressions.
	Version string
	Client  protocol.Client
	Caller  Caller
	// Session is the id of a legacy client's session, or "".
	Session string
	// LogLevel is empty when the client wants no log messages.
	LogLevel protocol.LogLevel
	// Peer is nil when the client can't hear notifications.
	Peer Peer
	// Watcher, unless nil, hears of each step.
	Watcher Watcher
	// Kept is set by an observer that keeps what the call sends or receives, and so will need Masker.
	Kept bool

	// conversing means that its requestState has never left this process, and so can be neither late nor reused.
	conversing bool
	// call is its latest round. It is nil before a route is reached.
	call *call
}

// Owner is whom the things belong to that upstreams remember.
type Owner = upstream.Owner

// Owner gives the caller, or else the client's session. Over stdio the process has one client, who needs neither.
func (req *Request) Owner() Owner {
	if req.Caller.ID != "" || req.Header == nil {
		return Owner{Caller: req.Caller.ID}
	}
	return Owner{Session: req.Session}
}

// unidentified reports whether nothing tells this client from others.
func (req *Request) unidentified() bool {
	return req.Caller.ID == "" && req.Session == "" && req.Header != nil
}

// Peer is the way back to the client while its call runs.
type Peer interface {
	// Send delivers a message after those sent before it. It may be called from several goroutines.
	Send(*protocol.Message) error
}

// Caller is who authenticated. The zero value is the anonymous caller.
type Caller struct {
	ID     string
	Scopes []string
	// Claims is nil for an API key.
	Claims map[string]any
	// Expires is when its credential does; zero for never.
	Expires time.Time
	// Token is the key or token with which the caller authenticated. Only an OAuth exchange may send it on, and never a key.
	Token string
}

// Result is a protocol result, without what belongs to one era or one hop.
type Result struct {
	Fields, Meta protocol.Object
	// Failure is set when Fields is a tool's isError result that the proxy made, and says why.
	Failure *protocol.Error
	// Value is the route's own value, before it was dressed: a JSON value, bytes or protocol.Raw.
	// It is unset where Fields is all that there is, as for respond_raw or an upstream's result.
	Value    any
	HasValue bool
	// Dropped comes with an error, and means that the client is to get nothing in its place.
	Dropped bool
	// Pending is set, in place of Fields, when the route needs answers from the client.
	Pending *protocol.Pending
	// Elsewhere is set, in place of Fields, to the replica that has to serve this retry.
	Elsewhere string
	// TTL is how long a client may cache it.
	TTL time.Duration
	// Memo is set on a result that is sent many times.
	Memo *protocol.Memo

	// passedBody, unless nil, is the body of the one reply that Fields was made from.
	passedBody []byte
}

// value is the request as expressions see it.
func (req *Request) value(name string) map[string]any {
	meta, _ := req.Meta.Map() // parsed once already, at the edge
	return map[string]any{
		"method":           req.Method,
		"name":             name,
		"meta":             meta,
		"headers":          req.visibleHeaders(),
		"protocol_version": req.Version,
	}
}

// HeaderValue gives headers as expressions see them.
func HeaderValue(header http.Header) map[string]any {
	fields := make(map[string]any, len(header))
	for name, values := range header {
		fields[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return fields
}

func clientValue(client protocol.Client) map[string]any {
	info, _ := protocol.ParseObject(client.Info)
	capabilities, err := protocol.Decode(client.Capabilities)
	if err != nil {
		capabilities = map[string]any{}
	}
	return map[string]any{"name": info.Text("name"), "version": info.Text("version"), "capabilities": capabilities}
}

func (c Caller) value() map[string]any {
	claims := c.Claims
	if claims == nil {
		claims = map[string]any{}
	}
	return map[string]any{"id": c.Name(), "scopes": protocol.Items(c.Scopes), "claims": claims}
}

// Name is the caller's id as people see it.
func (c Caller) Name() string {
	if c.ID == "" {
		return "anonymous"
	}
	return c.ID
}

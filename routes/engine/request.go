package engine

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Request is a call from a client of any era. The zero value stands for none, where the proxy runs steps by itself.
type Request struct {
	// Method is the JSON-RPC method, such as tools/call.
	Method string
	// ID is the client's for the request, or nil. It is only shown to observers.
	ID protocol.Raw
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
	// SandboxName is the sandbox that it names, or "".
	SandboxName string
	// LogLevel is empty when the client wants no log messages.
	LogLevel protocol.LogLevel
	// Peer is nil when the client can't hear notifications.
	Peer Peer
	// Watcher, unless nil, hears of each step.
	Watcher Watcher
	// Captured is set by an observer that keeps what the call sends or receives, and so will need Result.Masker.
	Captured bool

	// Conversing means that the proxy asks the client its questions while the call runs. The requestState then never
	// leaves this process, and so can be neither late nor reused.
	Conversing bool
	// HadEffect means that an earlier round of that conversation has changed something.
	HadEffect bool
	// Flow means that the tools/call names a flow. Only a config's tests set it.
	Flow bool
	// Whole means that max_result does not cut the result, as it does not for an observer.
	Whole bool
	// Form means that the params came as a form, in which every value is text.
	Form bool
	// Task is the id of the task for which the proxy runs this request in the background, or "".
	Task string
	// Connection, unless nil, ends when the client hangs up, where that does not end the call.
	Connection context.Context
}

// TakesTasks reports whether the client has declared the tasks extension, in a revision that has it.
func (req *Request) TakesTasks() bool {
	return protocol.Revision(req.Version).Modern() && req.Client.Declares(protocol.TasksExtension)
}

// Owner gives the caller, or else the client's session. Over stdio the process has one client, who needs neither.
func (req *Request) Owner() upstream.Owner {
	if req.Caller.ID != "" || req.Header == nil {
		return upstream.Owner{Caller: req.Caller.ID}
	}
	return upstream.Owner{Session: req.Session}
}

// Unidentified reports whether nothing tells this client from others.
func (req *Request) Unidentified() bool {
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

// Name is the caller's id as people see it.
func (c Caller) Name() string { return cmp.Or(c.ID, "anonymous") }

// IsTrigger reports whether the caller is a trigger, and so no client.
func (c Caller) IsTrigger() bool { return strings.HasPrefix(c.ID, config.TriggerCallerPrefix) }

// TokenIn reports whether a header holds the token that the caller gave the proxy.
func (c Caller) TokenIn(values []string) bool {
	return c.Token != "" && slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, c.Token) })
}

package upstream

import (
	"context"
	"net/http"
	"time"

	"mcpproxy/internal/protocol"
)

// MCPService is an MCP server of either era. Its callers never learn which.
type MCPService interface {
	// Call sends a request. Its errors are *protocol.Error when the server answered with one, *Error, or the context's.
	Call(ctx context.Context, call *Call) (*Result, error)
	// Notify sends a notification.
	Notify(ctx context.Context, call *Call) error
	// Catalog gives the last good catalogue without waiting, or nil if the server has never been reached.
	// The same pointer comes back until the content changes.
	Catalog() *Catalog
	// ChangeSubscriptions starts and ends subscriptions, and waits until that is done or ctx ends. Their updates come as notices.
	ChangeSubscriptions(ctx context.Context, changes SubscriptionChanges)
}

// Subscription is an owner's wish to hear of a resource's updates.
type Subscription struct {
	Owner Owner
	URI   string
}

// SubscriptionChanges says which subscriptions are to start and end. One that is already so is no mistake.
type SubscriptionChanges struct {
	// Wanted is true for those that start, and false for those that end.
	Wanted map[Subscription]bool
	// Complete means that all others end too.
	Complete bool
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

	// RelayQuestions lets the server's questions through, as a pending result. AnswerTimeout is how long the answers may take.
	RelayQuestions bool
	AnswerTimeout  time.Duration
	// PassesResult means that a modern client gets the result as it is, so that it may have an extension's resultType.
	PassesResult bool
	// Tasks says when the server may answer with a task. WillResume, unless nil, reports whether the caller of a
	// followed task has left only to come back for it, so that it is not cancelled.
	Tasks      TaskUse
	WillResume func() bool
	// Process, unless zero, counts from 1 which of the owner's processes must get the call.
	Process int
	// State and Answers resume a call whose result was pending.
	State   string
	Answers protocol.Raw
}

// TaskUse says which of a server's tasks a caller will follow.
type TaskUse int

// Each value includes the smaller ones.
const (
	NoTasks TaskUse = iota
	// LegacyTasks asks a legacy server for a task where its tool needs one.
	LegacyTasks
	// RequiredTasks declares the tasks extension to a modern server that refuses the call without it.
	RequiredTasks
	// AnyTasks declares it from the start.
	AnyTasks
)

// TaskListener is a Listener that also hears the status messages of a task that its call follows.
type TaskListener interface {
	TaskStatus(message string) error
}

// Owner is whom a session or process belongs to: a caller who authenticated, or an anonymous client's session.
// The zero value is all other clients, and the proxy itself.
type Owner struct{ Caller, Session string }

// Listener hears the notifications of one call: in order, on the goroutine that made the call, before it returns.
type Listener interface {
	// Notified gets params without a progress token, and only the end-to-end part of their _meta.
	// An error ends the call with that error.
	Notified(method string, params, meta protocol.Object) error
}

// Result is an MCP server's answer, less what belongs to that hop.
type Result struct {
	// Fields has no _meta, and no resultType but an extension's. Meta has only the keys that go from end to end.
	Fields, Meta protocol.Object
	// Server is the serverInfo in the _meta of a result of server/discover.
	Server protocol.Object
	// Pending is set, in place of Fields, when the server has questions.
	Pending *protocol.Pending
	// Task is set, in place of Fields, when the server works on a task. A call with this as its State follows that.
	Task string
}

// Catalog is what an MCP server offers, with each entry as the server wrote it. It is never changed.
type Catalog struct {
	Extensions                           protocol.Object
	Tools, Prompts, Resources, Templates []protocol.Object
	// HasResources and Completes are what the server declared.
	HasResources, Completes bool
	// HasTasks means that it declared the tasks extension, which is left out of Extensions.
	HasTasks bool
	// Capabilities is all that it declared. Display has the title, description, icons and websiteUrl that it gave.
	Capabilities, Display protocol.Object
	// Instructions is empty if it gave none.
	Instructions string
	// TTL has, by the method that gives it, how long a list may be cached.
	TTL map[string]time.Duration
}

// Notice is a server's notification that a list, or the resource at URI, has changed, or one that it sent outside any call.
type Notice struct {
	Method, URI string
	// Unprompted is set for the last kind, which is for the clients of Owner.
	Unprompted *protocol.Message
	Owner      Owner
	// Concerns tells whom it is for. Nil means everyone.
	Concerns func(Owner) bool
}

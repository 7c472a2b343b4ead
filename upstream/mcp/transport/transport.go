// Package transport carries JSON-RPC messages to and from an MCP server: over Streamable HTTP, the older HTTP+SSE, or a
// child's stdio. It frames messages and matches them to requests; what they mean is left to package mcp.
package transport

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"mcpproxy/internal/protocol"
)

// Conn is the connection of one session. Its methods may be called concurrently.
// It is a *Mux if all of its exchanges share one stream from the server.
type Conn interface {
	// RoundTrip sends x.Message. For a request it waits for x.Reply, and meanwhile gives x.Receiver, on this goroutine,
	// whatever else the server sends about that request. When ctx ends it stops waiting.
	RoundTrip(ctx context.Context, x *Exchange) error
	// Listen gives x.Receiver what the server sends outside any request, until that stream or ctx ends.
	// It calls opened once nothing can be missed.
	Listen(ctx context.Context, x *Exchange, opened func()) error
	// Close tells the server that the session is over.
	Close(ctx context.Context, x *Exchange)
}

// Exchange is one message to a server, and its reply.
type Exchange struct {
	Message, Reply protocol.Message
	// Revision is empty in a handshake.
	Revision protocol.Revision
	// Header has the configured headers, and Mirrors the arguments that a tool wants repeated in headers.
	// Both are read-only, and mean nothing to a transport that is not HTTP.
	Header   http.Header
	Mirrors  []protocol.Mirror
	Receiver Receiver
	// Ticket is set for a caller's request on a Mux, and is otherwise nil.
	Ticket *Ticket
	// Rejected is set by the transport when the server turned the message away without acting on it, in a way
	// that a forgotten session or the wrong era would explain.
	Rejected bool
	// Retry is set by Listen to the pause that the server wants before its stream is opened again, if it named one.
	Retry time.Duration
}

// AwaitsTaskOf reports whether the exchange waits for the result of the legacy task that a message says it belongs to.
func (x *Exchange) AwaitsTaskOf(m *protocol.Message) bool {
	return x.Message.Method == protocol.MethodTaskResult && x.Message.Params.Text("taskId") == m.Meta.Object(protocol.MetaRelatedTask).Text("taskId")
}

// Receiver takes a server's notifications and requests. An error ends the exchange with that error.
type Receiver interface {
	Receive(ctx context.Context, m *protocol.Message) error
}

var (
	// ErrSessionGone is the Cause of an *upstream.Error when the server says that it does not know the session.
	ErrSessionGone = errors.New("the session is gone")
	// ErrNoStream means that the server sends nothing outside requests.
	ErrNoStream = errors.New("the server offers no stream of its own")
)

// splitBatch gives the messages of a batch, which a server of 2025-03-26 may send, or nil for anything else.
func splitBatch(data []byte) []protocol.Raw {
	if !protocol.IsBatch(data) {
		return nil
	}
	messages, _ := protocol.ParseList(data) // a broken list is then reported as a broken message
	return messages
}

// ModernCode reports whether only a modern server would answer with this error code.
func ModernCode(code int) bool {
	return code == protocol.CodeHeaderMismatch || code == protocol.CodeMissingCapability || code == protocol.CodeUnsupportedVersion
}

// AsCause keeps a server's error for the log, in a form that errors.As can't take for the answer to a call.
func AsCause(answer error) error {
	return errors.New("it said: " + protocol.Shorten(answer.Error(), 500))
}

// Log is an upstream's logger, with a count of the messages that reached nobody.
type Log struct {
	*zap.Logger
	Dropped  atomic.Int64
	warnings *rate.Limiter
}

// NewLog gives a log with nothing counted.
func NewLog(logger *zap.Logger) *Log {
	return &Log{Logger: logger, warnings: rate.NewLimiter(rate.Every(10*time.Second), 5)}
}

// Drop counts a message that reaches nobody, and warns of it.
func (l *Log) Drop(what, method string) {
	l.Dropped.Add(1)
	l.WarnLimited(what, method, nil)
}

// WarnLimited logs something that a server can cause at any rate, but only now and then. Err may be nil.
func (l *Log) WarnLimited(what, method string, err error) {
	if l.warnings.Allow() {
		l.Warn(what, zap.String("method", protocol.Shorten(method, 100)), zap.Error(err))
	}
}

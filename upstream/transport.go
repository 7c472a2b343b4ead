package upstream

import (
	"context"
	"errors"
	"net/http"

	"mcpproxy/internal/protocol"
)

// transport is the way to one server: *streamable for a url, or *children for a command.
type transport interface {
	Health() Health
	close()
}

// connection is the scope of a session. It frames and delivers messages; what they mean is the client's business.
// Its methods may be called concurrently.
type connection interface {
	// roundTrip sends x.message. For a request it waits for x.reply, and meanwhile gives x.inbox, on this goroutine,
	// whatever else the server sends about that request. When ctx ends it stops waiting.
	roundTrip(ctx context.Context, x *exchange) error
	// listen gives x.inbox what the server sends outside any request, until that stream or ctx ends.
	// It calls opened once nothing can be missed.
	listen(ctx context.Context, x *exchange, opened func()) error
	// close tells the server that the session is over.
	close(ctx context.Context, x *exchange)
}

// exchange is one message to a server, and its reply.
type exchange struct {
	message, reply protocol.Message
	// revision is empty in a handshake.
	revision protocol.Revision
	// header has the configured headers, and mirrors the arguments that a tool wants repeated in headers.
	// Both are read-only, and mean nothing to a transport that is not HTTP.
	header  http.Header
	mirrors []protocol.Mirror
	inbox   inbox
	// turn is set for a caller's request on a connection that has one stream for all of them.
	turn *turn
	// rejected is set by the transport when the server turned the message away without acting on it, in a way
	// that a forgotten session or the wrong era would explain.
	rejected bool
}

// inbox takes a server's notifications and requests. An error ends the exchange with that error.
type inbox interface {
	receive(ctx context.Context, m *protocol.Message) error
}

var (
	// errSessionGone is the Cause of an *Error when the server says that it does not know the session.
	errSessionGone = errors.New("the session is gone")
	// errNoStream means that the server sends nothing outside requests.
	errNoStream = errors.New("the server offers no stream of its own")
)

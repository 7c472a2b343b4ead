package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/rest"
)

// HTTP opens connections to a server at a URL.
type HTTP struct {
	*rest.Endpoint
	// Memory is charged for what is read on behalf of no one call. It may be nil.
	Memory *budget.Pool
	// leftOpen counts the latest replies in a row whose stream was still open after the answer.
	leftOpen atomic.Uint32
}

func (t *HTTP) send(ctx context.Context, method string, target *url.URL, header http.Header, body []byte, cookies upstream.CookieStore) (*http.Response, error) {
	return t.Send(ctx, target, upstream.HTTPRequest{Method: method, Header: header, Body: body, Jar: cookies})
}

// Streamable gives a new Streamable HTTP connection, for either era. Each of its requests has a stream of its own.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http
func (t *HTTP) Streamable() Conn { return &streamableConn{HTTP: t} }

type streamableConn struct {
	*HTTP
	// sessionID is set during the handshake, before the connection is shared. It stays empty if there is none.
	sessionID string
	// cookies is set then too, if the server sets any.
	cookies upstream.CookieStore
	// listenedTo is where the server's own stream left off. Only Listen uses it.
	listenedTo streamPosition
}

const eventStream = "text/event-stream"

// httpHeader gives the headers that the exchange is sent with. Accept and sessionID may be empty.
func (x *Exchange) httpHeader(accept, sessionID string) http.Header {
	header := make(http.Header, len(x.Header)+6)
	maps.Copy(header, x.Header)
	// One array backs all the values.
	values := make([]string, 0, 5)
	set := func(name, value string) {
		if value != "" {
			values = append(values, value)
			header[name] = values[len(values)-1 : len(values) : len(values)]
		}
	}
	set("Accept", accept)
	set(protocol.HeaderVersion, string(x.Revision))
	set(protocol.HeaderSession, sessionID)
	m := &x.Message
	if m.Method != "" || m.ID != nil {
		set("Content-Type", "application/json")
	}
	if x.Revision.Modern() {
		set(protocol.HeaderMethod, m.Method)
		if field := protocol.NameField(m.Method); field != "" {
			set(protocol.HeaderName, protocol.EncodeHeader(m.Params.Text(field)))
		} else if protocol.AboutTask(m.Method) {
			set(protocol.HeaderName, protocol.EncodeHeader(m.Params.Text("taskId")))
		}
		protocol.SetMirrors(header, x.Mirrors, m.Params.Get("arguments"))
	}
	return header
}

func (c *streamableConn) RoundTrip(ctx context.Context, x *Exchange) error {
	header := x.httpHeader("application/json, "+eventStream, c.sessionID)
	resp, err := c.send(ctx, http.MethodPost, c.URL, header, x.Message.Bytes(), c.cookies) //nolint:bodyclose // each reader below closes it
	if err != nil {
		return err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return c.readRefusal(resp, x)
	}
	if x.Message.Method == protocol.MethodInitialize {
		c.sessionID, c.cookies = resp.Header.Get(protocol.HeaderSession), cookiesOf(resp)
	}
	switch {
	case !x.Message.IsRequest():
		c.discard(resp.Body)
		return nil
	case isEventStream(resp):
		return c.readAnswer(ctx, resp, x)
	}
	body, err := c.ReadBody(resp)
	if err != nil {
		return err
	}
	if batch := splitBatch(body); batch != nil {
		answered, err := x.receiveAll(ctx, resp.StatusCode, batch)
		if err == nil && !answered {
			err = upstream.BadReply(resp.StatusCode, "sent a batch that does not answer the request", nil)
		}
		return err
	}
	if err := protocol.ParseUpstreamMessage(&x.Reply, body); err != nil {
		return upstream.BadReply(resp.StatusCode, "sent a reply that is not JSON-RPC; check that its url is the MCP endpoint", err)
	}
	if !x.answeredBy(&x.Reply) {
		return upstream.BadReply(resp.StatusCode, "sent a reply that does not answer the request", nil)
	}
	return nil
}

// receiveAll takes the answer out of some messages, if it is there, and gives the others to the receiver.
func (x *Exchange) receiveAll(ctx context.Context, status int, messages []protocol.Raw) (answered bool, _ error) {
	for _, data := range messages {
		var m protocol.Message
		// Nothing that follows the answer may undo it, since the request has had its effect.
		switch err := protocol.ParseUpstreamMessage(&m, data); {
		case err != nil && !answered:
			return false, upstream.BadReply(status, "sent a message that is not JSON-RPC", err)
		case err != nil:
		case !answered && x.answeredBy(&m):
			x.Reply, answered = m, true
		default:
			if err := x.Receiver.Receive(ctx, &m); err != nil {
				return false, err
			}
		}
	}
	return answered, nil
}

func isEventStream(resp *http.Response) bool {
	return upstream.MediaType(resp.Header.Get("Content-Type")) == eventStream
}

// answeredBy reports whether a message in the HTTP reply answers the request. An error needs no id there.
func (x *Exchange) answeredBy(m *protocol.Message) bool {
	return x.Message.ID != nil && m.IsResponse() && (m.ID == nil || bytes.Equal(m.ID, x.Message.ID))
}

// RejectingStatus reports whether a status may come from a forgotten session, or from the wrong era or transport.
func RejectingStatus(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// readRefusal reads a reply whose status is no success. If it holds the server's answer, that becomes x.Reply.
func (c *streamableConn) readRefusal(resp *http.Response, x *Exchange) error {
	// The status is the failure; a body that can't be read only leaves it unexplained.
	body, err := c.ReadBody(resp)
	if budget.Refused(err) {
		return err
	}
	status := resp.StatusCode
	x.Rejected = RejectingStatus(status)
	var m protocol.Message
	_ = protocol.ParseUpstreamMessage(&m, body) // a failure leaves m.Error nil
	answered := m.Error != nil && x.answeredBy(&m) && (m.ID != nil || ModernCode(m.Error.Code))
	switch {
	case status == http.StatusNotFound && c.sessionID != "" && (!answered || m.Error.Code != protocol.CodeMethodNotFound):
		return upstream.BadReply(status, "has forgotten its session", ErrSessionGone)
	case answered && (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable && upstream.RetryAfter(resp.Header) > 0):
		// Passing on the error alone would lose when to try again.
		return upstream.Refusal(status, resp.Header, fmt.Sprintf("answered with HTTP status %d: %s", status, protocol.Shorten(m.Error.Message, 500)))
	case answered && upstream.ChallengeOf(status, resp.Header["Www-Authenticate"]) == nil:
		x.Reply = m
		return nil
	}
	failure := upstream.Refusal(status, resp.Header, fmt.Sprintf("answered with HTTP status %d", status))
	// Any other body is left out even of the log: error pages tend to quote the URL.
	if m.Error != nil {
		failure.Cause = AsCause(m.Error)
	}
	return failure
}

// readEvents reads a stream up to the answer of x, if x is a request. If the stream ends or breaks first, at says where.
func (c *streamableConn) readEvents(ctx context.Context, resp *http.Response, x *Exchange, at *streamPosition) error {
	body := &endNotingBody{ReadCloser: resp.Body}
	defer func() { _ = body.Close() }()
	events := protocol.NewEventReader(body, int(c.Limit))
	memory := &eventMemory{ctx: ctx, account: budget.From(ctx)}
	if memory.account == nil {
		memory.account = c.Memory.Open("")
		defer memory.account.Close()
	}
	events.LastID, events.Retry, events.Memory, at.interrupted = at.id, at.retry, memory, false
	for ; ; memory.refund() {
		event, err := events.Next()
		if err != nil {
			memory.refund()
			if budget.Refused(err) {
				return err
			}
			*at = streamPosition{id: events.LastID, retry: events.Retry, interrupted: !errors.Is(err, protocol.ErrTooLarge)}
			if errors.Is(err, io.EOF) {
				return upstream.BadReply(resp.StatusCode, "ended its stream without an answer", nil)
			}
			return c.ReadError(resp.StatusCode, err)
		}
		if event.Name != "" && event.Name != "message" {
			continue
		}
		messages := splitBatch(event.Data)
		if messages == nil {
			messages = []protocol.Raw{event.Data}
		}
		answered, err := x.receiveAll(ctx, resp.StatusCode, messages)
		if answered && !body.ended {
			c.discard(body)
		}
		if answered || err != nil {
			return err
		}
	}
}

// endNotingBody notes the end of a body, which often comes in the same read as the answer.
type endNotingBody struct {
	io.ReadCloser
	ended bool
}

func (b *endNotingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.ended = err != nil
	return n, err
}

// discard closes a body that holds nothing more of use. Its connection is reused only if it is read to the end, so
// it waits a moment for that; but only now and then for a server that has shown that it leaves its streams open.
func (t *HTTP) discard(body io.ReadCloser) {
	const grace, maxLeftOpen, recheck = 50 * time.Millisecond, 3, 64
	if body == http.NoBody {
		return
	}
	defer func() { _ = body.Close() }()
	if n := t.leftOpen.Load(); n >= maxLeftOpen && n%recheck != 0 {
		t.leftOpen.Add(1)
		return
	}
	timer := time.AfterFunc(grace, func() { _ = body.Close() })
	_, _ = io.CopyN(io.Discard, body, 64<<10)
	if timer.Stop() {
		t.leftOpen.Store(0)
	} else {
		t.leftOpen.Add(1)
	}
}

func (c *streamableConn) Listen(ctx context.Context, x *Exchange, opened func()) error {
	header, at := x.httpHeader(eventStream, c.sessionID), &c.listenedTo
	if at.id != "" {
		header.Set("Last-Event-ID", at.id)
	}
	resp, err := c.send(ctx, http.MethodGet, c.URL, header, nil, c.cookies)
	if err != nil {
		return err
	}
	switch status := resp.StatusCode; {
	case status == http.StatusOK && isEventStream(resp):
		opened()
		err := c.readEvents(ctx, resp, x, at)
		if !at.interrupted {
			at.id = "" // resuming would bring the bad event again
		}
		x.Retry = at.retry
		return err
	case at.id != "" && !rest.TransientStatus(status) && status != http.StatusUnauthorized:
		// The server can't resume from there, but may still open a new stream.
		_ = resp.Body.Close()
		at.id = ""
		return c.Listen(ctx, x, opened)
	case status < http.StatusMultipleChoices || status == http.StatusMethodNotAllowed:
		_ = resp.Body.Close()
		return ErrNoStream
	}
	return c.readRefusal(resp, x)
}

func (c *streamableConn) Close(ctx context.Context, x *Exchange) {
	if c.sessionID == "" {
		return
	}
	// A server that does not hear this ends the session by itself in time.
	if resp, err := c.send(ctx, http.MethodDelete, c.URL, x.httpHeader("", c.sessionID), nil, c.cookies); err == nil { //nolint:bodyclose // discard closes it
		c.discard(resp.Body)
	}
}

// streamPosition is where an event stream left off.
type streamPosition struct {
	id string
	// retry is the pause that the server asked for, or 0.
	retry time.Duration
	// interrupted means that the stream itself ended or broke, and not that something in it was wrong.
	interrupted bool
}

// readAnswer reads the stream of a request, and resumes it each time that a legacy server ends it early.
// https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#resumability-and-redelivery
func (c *streamableConn) readAnswer(ctx context.Context, resp *http.Response, x *Exchange) error {
	var at streamPosition
	var pause wait.Backoff
	for {
		start := time.Now()
		err := c.readEvents(ctx, resp, x, &at)
		if err == nil || !at.interrupted || at.id == "" || x.Revision.Modern() {
			return err
		}
		delay := at.retry
		if delay == 0 {
			delay = pause.After(time.Since(start))
		}
		if !wait.Sleep(ctx, delay) {
			return ctx.Err()
		}
		if resp, err = c.reopen(ctx, x, at.id); err != nil { //nolint:bodyclose // readEvents closes it
			return err
		}
	}
}

// reopen asks for the rest of a stream. The server has the request, so no failure here may have it sent again.
func (c *streamableConn) reopen(ctx context.Context, x *Exchange, lastID string) (*http.Response, error) {
	header := (&Exchange{Revision: x.Revision, Header: x.Header}).httpHeader(eventStream, c.sessionID)
	header.Set("Last-Event-ID", lastID)
	resp, err := c.send(ctx, http.MethodGet, c.URL, header, nil, c.cookies)
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		failure.Unsent = false
	}
	if err == nil && (resp.StatusCode != http.StatusOK || !isEventStream(resp)) {
		_ = resp.Body.Close()
		// With the status 401 on it, the failure would lead to a new login and a second call.
		return nil, upstream.BadReply(0, fmt.Sprintf("ended its stream without an answer, and would not resume it (HTTP status %d)", resp.StatusCode), nil)
	}
	return resp, err
}

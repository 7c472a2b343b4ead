package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"mcpproxy/internal/protocol"
)

// streamable is the Streamable HTTP transport, of both eras.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http
type streamable struct {
	*endpoint
	// lingering counts the latest replies in a row whose stream was still open after the answer.
	lingering atomic.Uint32
}

func (t *streamable) connect() connection { return &streamableConn{streamable: t} }

type streamableConn struct {
	*streamable
	// sessionID is set during the handshake, before the connection is shared. It stays empty if there is none.
	sessionID string
}

const eventStream = "text/event-stream"

// headers gives the HTTP headers of an exchange.
func (c *streamableConn) headers(x *exchange, accept string) http.Header {
	header := make(http.Header, len(x.header)+6)
	maps.Copy(header, x.header)
	// One array backs all the values.
	values := make([]string, 0, 5)
	set := func(name, value string) {
		if value != "" {
			values = append(values, value)
			header[name] = values[len(values)-1 : len(values) : len(values)]
		}
	}
	set("Accept", accept)
	set(protocol.HeaderVersion, string(x.revision))
	set(protocol.HeaderSession, c.sessionID)
	m := &x.message
	if m.Method != "" || m.ID != nil {
		set("Content-Type", "application/json")
	}
	if x.revision.Modern() {
		set(protocol.HeaderMethod, m.Method)
		if field := protocol.NameField(m.Method); field != "" {
			set(protocol.HeaderName, protocol.EncodeHeader(m.Params.Text(field)))
		}
		protocol.SetMirrors(header, x.mirrors, m.Params.Get("arguments"))
	}
	return header
}

func (c *streamableConn) roundTrip(ctx context.Context, x *exchange) error {
	resp, err := c.send(ctx, http.MethodPost, c.url, c.headers(x, "application/json, "+eventStream), x.message.Bytes())
	if err != nil {
		return err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(resp, x)
	}
	if x.message.Method == protocol.MethodInitialize {
		c.sessionID = resp.Header.Get(protocol.HeaderSession)
	}
	switch {
	case !x.message.IsRequest():
		c.finish(resp.Body)
		return nil
	case isEventStream(resp):
		return c.readAnswer(ctx, resp, x)
	}
	body, err := c.read(resp)
	if err != nil {
		return err
	}
	if err := protocol.ParseUpstreamMessage(&x.reply, body); err != nil {
		return BadReply(resp.StatusCode, "sent a reply that is not JSON-RPC; check that its url is the MCP endpoint", err)
	}
	if !x.answeredBy(&x.reply) {
		return BadReply(resp.StatusCode, "sent a reply that does not answer the request", nil)
	}
	return nil
}

func isEventStream(resp *http.Response) bool {
	return MediaType(resp.Header.Get("Content-Type")) == eventStream
}

// answeredBy reports whether a message in the HTTP reply answers the request. An error needs no id there.
func (x *exchange) answeredBy(m *protocol.Message) bool {
	return x.message.ID != nil && m.IsResponse() && (m.ID == nil || bytes.Equal(m.ID, x.message.ID))
}

// refusal reads a reply whose status is no success. If it holds the server's answer, that becomes x.reply.
func (c *streamableConn) refusal(resp *http.Response, x *exchange) error {
	status := resp.StatusCode
	x.rejected = status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	// The status is the failure; a body that can't be read only leaves it unexplained.
	body, _ := c.read(resp)
	var m protocol.Message
	if protocol.ParseUpstreamMessage(&m, body) != nil {
		m.Error = nil
	}
	answered := m.Error != nil && x.answeredBy(&m) && (m.ID != nil || modernCode(m.Error.Code))
	switch {
	case status == http.StatusNotFound && c.sessionID != "" && (!answered || m.Error.Code != protocol.CodeMethodNotFound):
		return BadReply(status, "has forgotten its session", errSessionGone)
	case answered && status != http.StatusUnauthorized:
		x.reply = m
		return nil
	}
	failure := BadReply(status, fmt.Sprintf("answered with HTTP status %d", status), nil)
	// Any other body is left out even of the log: error pages tend to quote the URL.
	if m.Error != nil {
		failure.Cause = asCause(m.Error)
	}
	return failure
}

// readEvents reads a stream up to the answer of x, if x is a request. If the stream ends or breaks first, at says where.
func (c *streamableConn) readEvents(ctx context.Context, resp *http.Response, x *exchange, at *bookmark) error {
	body := &watchedBody{ReadCloser: resp.Body}
	defer func() { _ = body.Close() }()
	events := protocol.NewEventReader(body, int(c.limit))
	events.LastID, events.Retry, at.cut = at.id, at.retry, false
	for {
		event, err := events.Next()
		if err != nil {
			*at = bookmark{id: events.LastID, retry: events.Retry, cut: !errors.Is(err, protocol.ErrTooLarge)}
		}
		if errors.Is(err, io.EOF) {
			return BadReply(resp.StatusCode, "ended its stream without an answer", nil)
		}
		if err != nil {
			return c.readError(resp.StatusCode, err)
		}
		if event.Name != "" && event.Name != "message" {
			continue
		}
		var m protocol.Message
		if err := protocol.ParseUpstreamMessage(&m, event.Data); err != nil {
			return BadReply(resp.StatusCode, "sent an event that is not JSON-RPC", err)
		}
		if x.answeredBy(&m) {
			x.reply = m
			if !body.ended {
				c.finish(body)
			}
			return nil
		}
		if err := x.inbox.receive(ctx, &m); err != nil {
			return err
		}
	}
}

// watchedBody notes the end of a body, which often comes in the same read as the answer.
type watchedBody struct {
	io.ReadCloser
	ended bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.ended = err != nil
	return n, err
}

// finish closes a body that holds nothing more of use. Its connection is reused only if it is read to the end, so
// it waits a moment for that; but only now and then for a server that has shown that it leaves its streams open.
func (t *streamable) finish(body io.ReadCloser) {
	const grace, patience, recheck = 50 * time.Millisecond, 3, 64
	if body == http.NoBody {
		return
	}
	defer func() { _ = body.Close() }()
	if n := t.lingering.Load(); n >= patience && n%recheck != 0 {
		t.lingering.Add(1)
		return
	}
	timer := time.AfterFunc(grace, func() { _ = body.Close() })
	_, _ = io.CopyN(io.Discard, body, 64<<10)
	if timer.Stop() {
		t.lingering.Store(0)
	} else {
		t.lingering.Add(1)
	}
}

func (c *streamableConn) listen(ctx context.Context, x *exchange, opened func()) error {
	resp, err := c.send(ctx, http.MethodGet, c.url, c.headers(x, eventStream), nil)
	if err != nil {
		return err
	}
	switch status := resp.StatusCode; {
	case status == http.StatusOK && isEventStream(resp):
		opened()
		return c.readEvents(ctx, resp, x, &bookmark{})
	case status < http.StatusMultipleChoices || status == http.StatusMethodNotAllowed:
		_ = resp.Body.Close()
		return errNoStream
	}
	return c.refusal(resp, x)
}

func (c *streamableConn) close(ctx context.Context, x *exchange) {
	if c.sessionID == "" {
		return
	}
	// A server that does not hear this ends the session by itself in time.
	if resp, err := c.send(ctx, http.MethodDelete, c.url, c.headers(x, ""), nil); err == nil {
		c.finish(resp.Body)
	}
}

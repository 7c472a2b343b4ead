package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/rest"
)

// ErrNotSSE is the Cause of an *upstream.Error when a server does not open the old transport's stream.
var ErrNotSSE = errors.New("no HTTP+SSE stream")

// DialSSE opens a connection of the old HTTP+SSE transport: one stream from the server, which outlives ctx, and a POST
// for each message to it. https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse
func (t *HTTP) DialSSE(ctx context.Context, header http.Header, log *Log) (*Mux, error) {
	stream, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	resp, err := t.send(stream, http.MethodGet, t.URL, (&Exchange{Header: header}).httpHeader(eventStream, ""), nil, nil)
	if err != nil {
		cancel()
		return nil, err
	}
	events := protocol.NewEventReader(resp.Body, int(t.Limit))
	address, err := t.readAddress(resp, events)
	if err != nil {
		cancel()
		_ = resp.Body.Close()
		return nil, err
	}
	cookies := cookiesOf(resp)
	m := newMux(log, t.Memory, func(ctx context.Context, x *Exchange) error { return t.post(ctx, address, cookies, x) })
	var reading sync.WaitGroup
	reading.Go(func() {
		m.fail(t.dispatchEvents(events, m))
		_ = resp.Body.Close()
	})
	m.disconnect = func() { cancel(); reading.Wait() }
	return m, nil
}

// readAddress reads the first event, which says where messages are to be posted.
func (t *HTTP) readAddress(resp *http.Response, events *protocol.EventReader) (*url.URL, error) {
	if resp.StatusCode != http.StatusOK || !isEventStream(resp) {
		return nil, upstream.BadReply(resp.StatusCode, fmt.Sprintf("answered with HTTP status %d and no event stream", resp.StatusCode), ErrNotSSE)
	}
	event, err := events.Next()
	if err != nil || event.Name != "endpoint" {
		return nil, upstream.BadReply(0, "did not start its stream with an endpoint event", ErrNotSSE)
	}
	address, err := resp.Request.URL.Parse(string(event.Data))
	// The configured credentials go wherever this points.
	if err != nil || !rest.SameOrigin(address, t.URL) {
		return nil, upstream.BadReply(0, "named an endpoint for messages that is not on its own origin", nil)
	}
	return address, nil
}

// dispatchEvents gives m the rest of the stream, and says how that ended.
func (t *HTTP) dispatchEvents(events *protocol.EventReader, m *Mux) *upstream.Error {
	events.Memory = &m.memory
	defer m.memory.endMessage()
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF):
			return upstream.Unavailable("closed its event stream", nil)
		case err != nil && !budget.Refused(err):
			return t.ReadError(0, err)
		case event.Name != "" && event.Name != "message":
			m.memory.endMessage()
		case !m.dispatch(event.Data, err):
			m.log.Dropped.Add(1)
			m.log.Debug("skipped an upstream's event that is not JSON-RPC")
		}
	}
}

func (t *HTTP) post(ctx context.Context, address *url.URL, cookies upstream.CookieStore, x *Exchange) error {
	resp, err := t.send(ctx, http.MethodPost, address, x.httpHeader("", ""), x.Message.Bytes(), cookies) //nolint:bodyclose // discard closes it
	if err != nil {
		return err
	}
	t.discard(resp.Body)
	status := resp.StatusCode
	if status < http.StatusMultipleChoices {
		return nil
	}
	x.Rejected = status == http.StatusBadRequest || status == http.StatusNotFound
	return upstream.Refusal(status, resp.Header, fmt.Sprintf("answered with HTTP status %d", status))
}

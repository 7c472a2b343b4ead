package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"mcpproxy/internal/protocol"
)

// errNotSSE is the Cause of an *Error when a server does not open the old transport's stream.
var errNotSSE = errors.New("no HTTP+SSE stream")

// sseConn is a session of the old HTTP+SSE transport: one stream from the server, and a POST for each message to it.
// https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse
type sseConn struct {
	*mux
	web *streamable
	// address takes the POSTs.
	address *url.URL
	hangUp  context.CancelFunc
	reading sync.WaitGroup
}

// dialSSE opens a stream, which outlives ctx.
func dialSSE(ctx context.Context, client *mcpClient, header http.Header) (*sseConn, error) {
	stream, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, hangUp)()
	c := &sseConn{web: client.web, hangUp: hangUp}
	c.mux = newMux(client, c.post)
	resp, err := c.web.send(stream, http.MethodGet, c.web.url, c.headers(&exchange{header: header}, eventStream), nil)
	if err != nil {
		hangUp()
		return nil, err
	}
	events := protocol.NewEventReader(resp.Body, int(c.web.limit))
	if err := c.readAddress(resp, events); err != nil {
		hangUp()
		_ = resp.Body.Close()
		return nil, err
	}
	c.reading.Go(func() {
		defer func() { _ = resp.Body.Close() }()
		c.read(events)
	})
	return c, nil
}

func (c *sseConn) headers(x *exchange, accept string) http.Header {
	return (&streamableConn{}).headers(x, accept)
}

func (c *sseConn) readAddress(resp *http.Response, events *protocol.EventReader) error {
	if resp.StatusCode != http.StatusOK || !isEventStream(resp) {
		return BadReply(resp.StatusCode, fmt.Sprintf("answered with HTTP status %d and no event stream", resp.StatusCode), errNotSSE)
	}
	event, err := events.Next()
	if err != nil || event.Name != "endpoint" {
		return BadReply(0, "did not start its stream with an endpoint event", errNotSSE)
	}
	c.address, err = resp.Request.URL.Parse(string(event.Data))
	// The configured credentials go wherever this points.
	if err != nil || !sameOrigin(c.address, c.web.url) {
		return BadReply(0, "named an endpoint for messages that is not on its own origin", nil)
	}
	return nil
}

func (c *sseConn) read(events *protocol.EventReader) {
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF):
			c.fail(unavailable("closed its event stream", nil))
			return
		case err != nil:
			c.fail(c.web.readError(0, err))
			return
		case (event.Name == "" || event.Name == "message") && !c.dispatch(event.Data):
			c.client.dropped.Add(1)
			c.client.log.Debug("skipped an upstream's event that is not JSON-RPC")
		}
	}
}

func (c *sseConn) post(ctx context.Context, x *exchange) error {
	resp, err := c.web.send(ctx, http.MethodPost, c.address, c.headers(x, ""), x.message.Bytes())
	if err != nil {
		return err
	}
	c.web.finish(resp.Body)
	status := resp.StatusCode
	if status < http.StatusMultipleChoices {
		return nil
	}
	x.rejected = status == http.StatusBadRequest || status == http.StatusNotFound
	return BadReply(status, fmt.Sprintf("answered with HTTP status %d", status), nil)
}

func (c *sseConn) close(context.Context, *exchange) {
	c.fail(errClosed())
	c.hangUp()
	c.reading.Wait()
}

package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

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
	resp, err := c.send(ctx, http.MethodGet, c.URL, header, nil)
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

package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// bookmark is where an event stream left off.
type bookmark struct {
	id string
	// retry is the pause that the server asked for, or 0.
	retry time.Duration
	// cut means that the stream itself ended or broke, and not that something in it was wrong.
	cut bool
}

// readAnswer reads the stream of a request, and takes it up again each time that a legacy server ends it early.
// https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#resumability-and-redelivery
func (c *streamableConn) readAnswer(ctx context.Context, resp *http.Response, x *exchange) error {
	var at bookmark
	var pause backoff
	for {
		start := time.Now()
		err := c.readEvents(ctx, resp, x, &at)
		if err == nil || !at.cut || at.id == "" || x.revision.Modern() {
			return err
		}
		wait := at.retry
		if wait == 0 {
			wait = pause.after(time.Since(start))
		}
		if !sleep(ctx, wait) {
			return ctx.Err()
		}
		if resp, err = c.reopen(ctx, x, at.id); err != nil {
			return err
		}
	}
}

// reopen asks for the rest of a stream. The server has the request, so no failure here may have it sent again.
func (c *streamableConn) reopen(ctx context.Context, x *exchange, lastID string) (*http.Response, error) {
	header := c.headers(&exchange{revision: x.revision, header: x.header}, eventStream)
	header.Set("Last-Event-ID", lastID)
	resp, err := c.send(ctx, http.MethodGet, c.url, header, nil)
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.unsent = false
	}
	if err == nil && (resp.StatusCode != http.StatusOK || !isEventStream(resp)) {
		_ = resp.Body.Close()
		// With the status 401 on it, the failure would lead to a new login and a second call.
		return nil, BadReply(0, fmt.Sprintf("ended its stream without an answer, and would not resume it (HTTP status %d)", resp.StatusCode), nil)
	}
	return resp, err
}

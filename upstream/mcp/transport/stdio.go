package transport

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/process"
)

// stdio joins a mux to a process, with one message on each line.
type stdio struct {
	*Mux
	child *process.Process
	limit int64
}

// StartStdio starts a process in a slot, and connects to it. The process ends when the slot is released or used again.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio
func StartStdio(slot *process.Slot, limit int64, log *Log) (_ *Mux, err error) {
	c := &stdio{limit: limit}
	c.Mux = newMux(log, c.write)
	c.child, err = slot.Start(c, int(limit))
	return c.Mux, err
}

// HandleLine implements process.Handler.
func (c *stdio) HandleLine(line []byte, tooLong bool) bool {
	if tooLong {
		return c.failUnreadable(line, upstream.TooLarge(0, c.limit))
	}
	return c.dispatch(line)
}

func (c *stdio) write(ctx context.Context, x *Exchange) error {
	select {
	case c.child.Input <- append(x.Message.Bytes(), '\n'):
		return nil
	case <-c.ended:
		return c.refuse(x)
	case <-ctx.Done():
		return &upstream.Error{Code: protocol.CodeTimeout, Reason: "does not read its input", Cause: ctx.Err(), Unsent: true}
	}
}

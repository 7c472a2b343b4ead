package transport

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/process"
)

// StartStdio starts a process in a slot, and connects to it with one message on each line.
// The process ends when the slot is released or used again.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio
func StartStdio(slot *process.Slot, limit int64, log *Log) (*Mux, error) {
	m := newMux(log, nil)
	child, err := slot.Start(int(limit), func(line []byte, tooLong bool) bool {
		if tooLong {
			return m.failUnreadable(line, upstream.TooLarge(0, limit))
		}
		return m.dispatch(line)
	}, m.fail)
	m.send = func(ctx context.Context, x *Exchange) error {
		select {
		case child.Input <- append(x.Message.Bytes(), '\n'):
			return nil
		case <-m.ended:
			return m.refuse(x)
		case <-ctx.Done():
			return &upstream.Error{Code: protocol.CodeTimeout, Reason: "does not read its input", Cause: ctx.Err(), Unsent: true}
		}
	}
	return m, err
}

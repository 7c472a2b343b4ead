package transport

import (
	"context"
	"errors"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/process"
)

// StartStdio starts a process in a slot, and connects to it with one message on each line.
// The process ends when the slot is released or used again.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio
func StartStdio(slot *process.Slot, limit int64, memory *budget.Pool, log *Log) (*Mux, error) {
	m := newMux(log, memory, nil)
	child, err := slot.Start(int(limit), childOutput{&m.memory, m, limit}, m.fail)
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

// childOutput is the process.Output that feeds a Mux.
type childOutput struct {
	protocol.Charger
	mux   *Mux
	limit int64
}

func (o childOutput) Line(line []byte, err error) bool {
	if errors.Is(err, protocol.ErrTooLarge) {
		err = upstream.TooLarge(0, o.limit)
	}
	return o.mux.dispatch(line, err)
}

func (o childOutput) End() { o.mux.memory.endMessage() }

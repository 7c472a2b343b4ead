package budget

import (
	"errors"
	"fmt"

	"mcpproxy/internal/protocol"
)

// Error means that a call can't have the memory that it needs.
type Error struct {
	// Limit is the most that one call may hold, if it needs more than that. Zero means that other calls hold the memory.
	Limit int64
}

func (e *Error) Error() string { return e.Public().Message }

// Public gives the error as a client gets it.
func (e *Error) Public() *protocol.Error {
	if e.Limit > 0 {
		return &protocol.Error{Code: protocol.CodeUnavailable, Message: fmt.Sprintf("The call needs more memory than the %d MiB that one call may hold (server.limits.memory)", e.Limit>>20)}
	}
	return protocol.Busy("The server has no memory free for this call (server.limits.memory)")
}

// Refused reports whether err is or wraps an *Error.
func Refused(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Busy reports whether err is a refusal that may pass, since other calls hold the memory.
func Busy(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Limit == 0
}

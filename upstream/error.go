package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"mcpproxy/internal/protocol"
)

// Error is a failure to get an answer from an upstream.
type Error struct {
	// Code is protocol.CodeBadUpstream, CodeUnavailable or CodeTimeout.
	Code int
	// Reason completes the sentence "upstream NAME …". It is shown to the caller, so it has no URL and no secret.
	Reason string
	// Status is the HTTP status, if there was one.
	Status int
	// Authenticate has the reply's WWW-Authenticate headers.
	Authenticate []string
	// RetryAfter is how long the upstream wants to be left alone, or zero.
	RetryAfter time.Duration
	// Cause is for the log alone, and may be nil.
	Cause error
	// Unsent means that the request surely never left, and Transient that another try may well succeed.
	Unsent, Transient bool
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Reason
	}
	return e.Reason + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// EarlierTryNote is added to the Reason for a write that seems to have failed, when an earlier try may not have.
const EarlierTryNote = " (an earlier try got no clear answer, and may have succeeded)"

// Refusal is the failure of an upstream that answered with a status which is no success.
func Refusal(status int, header http.Header, reason string) *Error {
	return &Error{Code: protocol.CodeBadUpstream, Reason: reason, Status: status, RetryAfter: RetryAfter(header), Authenticate: header["Www-Authenticate"]}
}

// Unsent reports whether an error, which may be nil, says that its request surely never left.
func Unsent(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Unsent
}

// BadReply is the failure of an upstream that answered wrongly. Status may be 0, and cause nil.
func BadReply(status int, reason string, cause error) *Error {
	return &Error{Code: protocol.CodeBadUpstream, Reason: reason, Status: status, Cause: cause}
}

// Unavailable is the failure of an upstream that can't take the request now. Cause may be nil.
func Unavailable(reason string, cause error) *Error {
	return &Error{Code: protocol.CodeUnavailable, Reason: reason, Cause: cause}
}

// TooLarge is the failure of an upstream whose reply is over the limit.
func TooLarge(status int, limit int64) *Error {
	return BadReply(status, fmt.Sprintf("sent more than %d bytes (server.limits.response_bytes)", limit), nil)
}

// Closed is the failure of a service, session or process that the proxy has ended.
func Closed() *Error { return Unavailable("is no longer in use", nil) }

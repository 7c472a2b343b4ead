package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"mcpproxy/internal/protocol"
)

func BadReply(status int, reason string, cause error) *Error {
	return &Error{Code: protocol.CodeBadUpstream, Reason: reason, Status: status, Cause: cause}
}

func unavailable(reason string, cause error) *Error {
	return &Error{Code: protocol.CodeUnavailable, Reason: reason, Cause: cause}
}

// NetworkError classes an error of Transport.RoundTrip, which, unlike those of http.Client, never holds the URL.
func NetworkError(err error) *Error {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		failure := passing(unavailable("is unreachable", err))
		failure.unsent = true
		return failure
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return BadReply(0, "has a TLS certificate that is not trusted; for a private CA, set tls.ca", err)
	}
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return &Error{Code: protocol.CodeTimeout, Reason: "did not answer in time", Cause: err, passing: true}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return BadReply(0, "refused the TLS connection; it may want a client certificate", err)
	}
	return passing(BadReply(0, "gave no valid HTTP reply", err))
}

func tooLarge(status int, limit int64) *Error {
	return BadReply(status, fmt.Sprintf("sent more than %d bytes (server.limits.response_bytes)", limit), nil)
}

func passing(e *Error) *Error {
	e.passing = true
	return e
}

func (e *endpoint) readError(status int, err error) *Error {
	if errors.Is(err, errEncoding) {
		return BadReply(status, "sent a reply in a compression that was not asked for", err)
	}
	if errors.Is(err, protocol.ErrTooLarge) {
		return tooLarge(status, e.limit)
	}
	return passing(BadReply(status, "sent a reply that is cut short or damaged", err))
}

// within runs work under a timeout, if there is one, and words a failure by whose time ran out:
// the caller's gives the context's error, and the upstream's an *Error.
func within[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (T, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	result, err := work(limited)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case limited.Err() != nil:
		err = &Error{Code: protocol.CodeTimeout, Reason: fmt.Sprintf("did not answer within %s", timeout), passing: true}
	}
	return result, err
}

// statusOf gives the HTTP status behind a failure, or 0.
func statusOf(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Status
	}
	return 0
}

// codeOf gives the code of the JSON-RPC error that a server answered with, and false for any other error.
func codeOf(err error) (int, bool) {
	if answer, ok := errors.AsType[*protocol.Error](err); ok {
		return answer.Code, true
	}
	return 0, false
}

// asCause keeps a server's error for the log, in a form that errors.As can't take for the answer to a call.
func asCause(answer error) error { return fmt.Errorf("it said: %.500s", answer.Error()) }

func errClosed() *Error { return unavailable("is no longer in use", nil) }

package protocol

import (
	"fmt"
	"strconv"
	"strings"
)

// The error codes of JSON-RPC and MCP.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeResourceNotFound   = -32002 // legacy only
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeURLElicitation     = -32042 // 2025-11-25 only
)

// The proxy's own error codes, which borrow the meaning of the HTTP status with the same number.
const (
	CodeFailed       = 400
	CodeUnauthorized = 401
	CodeForbidden    = 403
	CodeRateLimited  = 429
	CodeCancelled    = 499
	CodeBadUpstream  = 502
	CodeUnavailable  = 503
	CodeTimeout      = 504
)

// Error is a JSON-RPC error. Everything in it may be shown to a client.
type Error struct {
	Code    int
	Message string
	// Data is nil when there is none.
	Data Raw
	// Refusal, unless nil, is what a client over HTTP gets in its place. It is no part of the JSON-RPC error.
	Refusal *Refusal
}

// Refusal is an HTTP status that a fault answers with.
type Refusal struct {
	Status int
	// RetryAfter is the seconds for the header of that name, or nil for no header.
	RetryAfter *int
}

// Errorf makes an Error with no data.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// WithData gives a copy of the error that carries data.
func (e *Error) WithData(data map[string]any) *Error {
	raw, _ := Marshal(data) // left out if it is not JSON: the code and message still tell the cause
	return &Error{Code: e.Code, Message: e.Message, Data: raw}
}

// Object gives the error as it goes on the wire.
func (e *Error) Object() Object {
	return Object{{"code", Int(e.Code)}, {"message", Quote(e.Message)}}.With("data", e.Data)
}

// ParseError reads an error as it is on the wire.
func ParseError(raw Raw) (*Error, error) {
	object, err := ParseObject(raw)
	if err != nil {
		return nil, err
	}
	code, err := strconv.Atoi(string(object.Get("code")))
	if err != nil {
		return nil, fmt.Errorf("reading the error's code: %w", err)
	}
	return &Error{Code: code, Message: object.Text("message"), Data: object.Get("data")}, nil
}

// AboutHop reports whether an upstream's error is about how the proxy spoke to it, and so means nothing to the
// proxy's own client.
func (e *Error) AboutHop() bool {
	return e.Code == CodeHeaderMismatch || e.Code == CodeUnsupportedVersion
}

// Undefined reports whether the code is one that MCP keeps for itself and has given no meaning, which nobody may send.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/index#error-codes
func (e *Error) Undefined() bool {
	return e.Code >= -32099 && e.Code < CodeUnsupportedVersion && e.Code != CodeURLElicitation
}

// For gives the error with a code that a revision allows.
func (e *Error) For(revision Revision) *Error {
	switch {
	case revision.Modern() && e.Code == CodeResourceNotFound:
		return &Error{Code: CodeInvalidParams, Message: e.Message, Data: e.Data, Refusal: e.Refusal}
	case revision.Modern() && e.Code == CodeURLElicitation:
		return &Error{Code: CodeBadUpstream, Message: e.Message, Data: e.Data}
	}
	return e
}

// MethodNotFound is the answer to a method that nothing serves.
func MethodNotFound(method string) *Error {
	return Errorf(CodeMethodNotFound, "Method not found: %.200s", method)
}

// MissingCapabilities says that a call needs capabilities or extensions that the client did not declare.
// A capability's part is written after a dot: "elicitation.url".
func MissingCapabilities(name string, missing []string) *Error {
	required := map[string]any{}
	for _, capability := range missing {
		outer, inner := splitCapability(capability)
		parts, _ := required[outer].(map[string]any)
		if parts == nil {
			parts = map[string]any{}
			required[outer] = parts
		}
		if inner != "" {
			parts[inner] = map[string]any{}
		}
	}
	return Errorf(CodeMissingCapability, "%s needs the client to declare %s", name, strings.Join(missing, " and ")).
		WithData(map[string]any{"requiredCapabilities": required})
}

// RetryAfterKey is where an error's data has the whole seconds until another try makes sense.
const RetryAfterKey = "retryAfter"

// RetryAfter gives the error's value for a Retry-After header, or "".
func (e *Error) RetryAfter() string {
	if data, _ := ParseObject(e.Data); data.Get(RetryAfterKey).Kind() == '0' {
		return string(data.Get(RetryAfterKey))
	}
	return ""
}

// Busy is the answer to a request that has come while others hold what it needs.
func Busy(format string, args ...any) *Error {
	return Errorf(CodeUnavailable, format+"; try again shortly", args...).WithData(map[string]any{RetryAfterKey: 1})
}

// StoreUnavailable is the answer to a request that needs the store while it is out of reach.
func StoreUnavailable() *Error {
	return Errorf(CodeUnavailable, "The server's store is unavailable; try again shortly")
}

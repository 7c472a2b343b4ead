package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/expr"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/store"
	"mcpproxy/routes/sandbox"
	"mcpproxy/upstream"
)

// Failure is an error in the form that the caller gets.
type Failure struct {
	Public *protocol.Error
	// ToolError makes it an isError result on a tool, where it would otherwise be a JSON-RPC error.
	ToolError bool
	// Deliberate means that a fail step raised it.
	Deliberate bool
	// Unmatched means that a mock or a recording had no answer for the call.
	Unmatched bool `json:",omitzero"`
	// NoMemory means that the call could not have the memory that it needed, which says nothing of its upstreams.
	NoMemory bool `json:",omitzero"`
}

func (f *Failure) Error() string { return f.Public.Error() }

// Failf makes a failure that a tool reports in its result.
func Failf(code int, format string, args ...any) *Failure {
	return &Failure{Public: protocol.Errorf(code, format, args...), ToolError: true}
}

// Unmatchedf is Failf for a call that a mock or a recording has no answer for.
func Unmatchedf(code int, format string, args ...any) *Failure {
	failure := Failf(code, format, args...)
	failure.Unmatched = true
	return failure
}

// UpstreamError says which upstream an error came from.
type UpstreamError struct {
	Name string
	Err  error
	// Body is the part of the reply that the caller may see, if any.
	Body any
}

func (e *UpstreamError) Error() string { return fmt.Sprintf("upstream %s %v", e.Name, e.Err) }

func (e *UpstreamError) Unwrap() error { return e.Err }

// ErrCallerLeft means that a notification could not be delivered, so that nobody will read the result either.
var ErrCallerLeft = errors.New("the caller stopped reading")

// ErrDropped ends a call that is to get no response at all.
var ErrDropped = errors.New("a fault dropped the call")

// beforeServer reports whether an error stands for a fault on the way to the server, which no on_error could catch.
func beforeServer(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Public.Refusal != nil || errors.Is(err, ErrDropped)
}

// Explain decides how each kind of error appears to the caller, and logs the details that the caller must not see.
// The context is the request's own context, without the route's timeout.
func (inv *Invocation) Explain(ctx context.Context, err error) *Failure {
	var (
		known  *Failure
		from   *UpstreamError
		unsafe *expr.UnsafeValueError
		memory *budget.Error
	)
	switch {
	case errors.As(err, &known):
	case ctx.Err() != nil || errors.Is(err, ErrCallerLeft) || inv.Checkpoints.Interrupted():
		known = cancelled()
	case errors.As(err, &memory):
		known = inv.explainMemory(memory)
	case errors.As(err, &from):
		known = inv.explainUpstream(from)
	case errors.Is(err, context.DeadlineExceeded):
		known = Failf(protocol.CodeTimeout, "%s timed out after %s", inv.Name, inv.Timeout)
	case errors.As(err, &unsafe):
		known = inv.InvalidParams(unsafe)
	default:
		id := strings.ToLower(rand.Text()[:10])
		inv.Logger.Error("route failed", inv.LogName(), zap.String("error_id", id), zap.Error(inv.MaskedError(err)))
		known = Failf(protocol.CodeInternal, "Internal error in %s; the server's log has the details under id %s", inv.Name, id)
		known.Public = known.Public.WithData(map[string]any{"id": id})
	}
	masked := *known
	masked.Public = inv.ErrorMasker().Error(known.Public)
	return &masked
}

func (inv *Invocation) explainMemory(e *budget.Error) *Failure {
	failure := &Failure{Public: e.Public()}
	if inv.Unrepeatable.Load() || inv.ChangedState.Load() {
		failure = Failf(protocol.CodeUnavailable, "%s ran out of memory (server.limits.memory) after it may have made a change; check what it did before you call it again", inv.Name)
	}
	failure.NoMemory = true
	return failure
}

func (inv *Invocation) explainUpstream(e *UpstreamError) *Failure {
	var (
		rpcErr *protocol.Error
		failed *upstream.Error
	)
	switch {
	case errors.As(e.Err, &failed):
	case errors.As(e.Err, &rpcErr) && rpcErr.Undefined():
		failed = &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "answered with an error code that MCP reserves: " + rpcErr.Error()}
	case rpcErr != nil && !rpcErr.AboutHop():
		return &Failure{Public: rpcErr}
	case rpcErr != nil:
		failed = &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "refused the proxy's request: " + rpcErr.Message}
	case errors.Is(e.Err, context.DeadlineExceeded):
		failed = &upstream.Error{Code: protocol.CodeTimeout, Reason: fmt.Sprintf("did not answer within the route's timeout of %s", inv.Timeout)}
	default:
		failed = &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "failed", Cause: e.Err}
	}
	if failed.Cause != nil {
		inv.Logger.Warn("upstream failed", inv.LogName(), zap.String("upstream", e.Name), zap.Error(inv.MaskedError(failed)))
	}
	data := map[string]any{"upstream": e.Name}
	if failed.Status != 0 {
		data["status"] = failed.Status
	}
	if e.Body != nil {
		data["body"] = e.Body
	}
	public := protocol.Errorf(failed.Code, "Upstream %s %s", e.Name, failed.Reason)
	if failed.RetryAfter > 0 {
		seconds := int(math.Ceil(failed.RetryAfter.Seconds()))
		data[protocol.RetryAfterKey] = seconds
		public.Message += fmt.Sprintf("; try again in %d s", seconds)
	}
	return &Failure{Public: public.WithData(data), ToolError: rpcErr == nil}
}

// InvalidParams refuses a value that would not reach the upstream as it is.
func (inv *Invocation) InvalidParams(err error) *Failure {
	return Failf(protocol.CodeInvalidParams, "Invalid params for %s: %v", inv.Name, err)
}

// StoreFailed logs an error of the store, and gives the one that the caller gets.
func (inv *Invocation) StoreFailed(err error) error {
	if budget.Refused(err) {
		return err
	}
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return Failf(protocol.CodeUnavailable, "%s", limit.Message)
	}
	if errors.Is(err, store.ErrFull) {
		return Failf(protocol.CodeUnavailable, "%s", store.ExplainFull(err, "what this call must remember", ""))
	}
	inv.Logger.Debug("the store failed", inv.LogName(), zap.Error(err))
	return &Failure{Public: protocol.StoreUnavailable()}
}

// BrokenParams is the failure for params, or answers, that break their schema.
func BrokenParams(name string, violations []schema.Violation) *Failure {
	details := make([]any, len(violations))
	for i, v := range violations {
		details[i] = map[string]any{"path": v.Path, "message": v.Message}
	}
	public := protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: %s", name, schema.Summary(violations))
	return &Failure{Public: public.WithData(map[string]any{"errors": details}), ToolError: true}
}

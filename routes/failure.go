package routes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// failure is an error in the form that the caller gets.
type failure struct {
	public *protocol.Error
	// toolError makes it an isError result on a tool, where it would otherwise be a JSON-RPC error.
	toolError bool
	// deliberate means that a fail step raised it.
	deliberate bool
}

func (f *failure) Error() string { return f.public.Error() }

func failf(code int, format string, args ...any) *failure {
	return &failure{public: protocol.Errorf(code, format, args...), toolError: true}
}

// upstreamError says which upstream an error came from.
type upstreamError struct {
	name string
	err  error
	// body is the part of the reply that the caller may see, if any.
	body any
}

func (e *upstreamError) Error() string { return fmt.Sprintf("upstream %s %v", e.name, e.err) }
func (e *upstreamError) Unwrap() error { return e.err }

// errCallerLeft means that a notification could not be delivered, so that nobody will read the result either.
var errCallerLeft = errors.New("the caller stopped reading")

// explain decides how each kind of error appears to the caller, and logs the details that the caller must not see.
// Ctx is the request's own context, without the route's timeout.
func (c *call) explain(ctx context.Context, err error) *failure {
	var (
		known  *failure
		from   *upstreamError
		unsafe *expr.UnsafeValueError
	)
	switch {
	case errors.As(err, &known):
	case ctx.Err() != nil || errors.Is(err, errCallerLeft):
		known = &failure{public: protocol.Errorf(protocol.CodeCancelled, "The request was cancelled")}
	case errors.As(err, &from):
		known = c.explainUpstream(from)
	case errors.Is(err, context.DeadlineExceeded):
		known = failf(protocol.CodeTimeout, "%s timed out after %s", c.params.name, c.route.timeout)
	case errors.As(err, &unsafe):
		known = c.unsendable(unsafe)
	default:
		id := strings.ToLower(rand.Text()[:10])
		c.table.deps.Logger.Error("route failed", c.logName(), zap.String("error_id", id), zap.Error(c.masked(err)))
		known = failf(protocol.CodeInternal, "Internal error in %s; the server's log has the details under id %s", c.params.name, id)
		known.public = known.public.WithData(map[string]any{"id": id})
	}
	masked := *known
	masked.public = c.masker().Error(known.public)
	return &masked
}

func (c *call) explainUpstream(e *upstreamError) *failure {
	var (
		answered *protocol.Error
		failed   *upstream.Error
	)
	switch {
	case errors.As(e.err, &failed):
	case errors.As(e.err, &answered) && !answered.AboutHop():
		return &failure{public: answered}
	case answered != nil:
		failed = &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "refused the proxy's request: " + answered.Message}
	case errors.Is(e.err, context.DeadlineExceeded):
		failed = &upstream.Error{Code: protocol.CodeTimeout, Reason: fmt.Sprintf("did not answer within the route's %s", c.route.timeout)}
	default:
		failed = &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "failed", Cause: e.err}
	}
	if failed.Cause != nil {
		c.table.deps.Logger.Warn("upstream failed", c.logName(), zap.String("upstream", e.name), zap.Error(c.masked(failed)))
	}
	data := map[string]any{"upstream": e.name}
	if failed.Status != 0 {
		data["status"] = failed.Status
	}
	if e.body != nil {
		data["body"] = e.body
	}
	public := protocol.Errorf(failed.Code, "Upstream %s %s", e.name, failed.Reason)
	return &failure{public: public.WithData(data), toolError: answered == nil}
}

func (c *call) logFailure(message string, e *protocol.Error) {
	c.table.deps.Logger.Warn(message, c.logName(), zap.Int("code", e.Code))
}

// recovered, when deferred, confines a panic to the call that caused it.
func recovered(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}

// bareMessage words an error of a call for a load problem, which has its own position and no code.
func bareMessage(err error, at node.Pos) string {
	if known := (*failure)(nil); errors.As(err, &known) {
		return strings.ToLower(known.public.Message[:1]) + known.public.Message[1:]
	}
	return strings.TrimPrefix(err.Error(), at.String()+": ")
}

// unsendable refuses a value that would not reach the upstream as it is.
func (c *call) unsendable(err error) *failure {
	return failf(protocol.CodeInvalidParams, "Invalid params for %s: %v", c.params.name, err)
}

func (c *call) storeFailed(err error) error {
	c.table.deps.Logger.Debug("the store failed", c.logName(), zap.Error(err))
	return &failure{public: protocol.StoreUnavailable()}
}

package admin

import (
	"context"
	"errors"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/upstream"
)

// exchange is one request to an upstream, with its retries.
type exchange struct {
	upstream, method string
	at, took         time.Duration
	// status is an HTTP status, and code that of an error.
	status, code int
	// reason is why there was no answer. It has no URL and no secret.
	reason string
	// login marks a request for credentials, of which nothing is ever captured.
	login bool
	// request and response are nil unless they were captured.
	request, response *message
}

// BeginHTTP implements upstream.Observer.
func (j *Journal) BeginHTTP(ctx context.Context, name string, req *upstream.HTTPRequest) func(*upstream.HTTPResponse, error) {
	e, _ := ctx.Value(entryKey{}).(*entry)
	if e == nil {
		return func(*upstream.HTTPResponse, error) {}
	}
	x := &exchange{upstream: name, method: req.Method, at: time.Since(e.start), login: backend.LoggingIn(ctx)}
	if e.captured != nil && !x.login {
		target := req.Path + req.Link
		if req.Query != "" {
			target += "?" + req.Query
		}
		x.request = e.captured.message(target, req.Header, req.Body)
	}
	return func(resp *upstream.HTTPResponse, err error) {
		if resp != nil {
			x.status = resp.Status
			if x.request != nil {
				x.response = e.captured.message("", resp.Header, resp.Body)
			}
		}
		e.exchanged(x, err)
	}
}

// BeginMCP implements upstream.Observer.
func (j *Journal) BeginMCP(ctx context.Context, name string, call *upstream.Call) func(*upstream.Result, error) {
	e, _ := ctx.Value(entryKey{}).(*entry)
	if e == nil {
		return func(*upstream.Result, error) {}
	}
	x := &exchange{upstream: name, method: call.Method, at: time.Since(e.start)}
	if len(x.method) > maxName {
		x.method = e.route
	}
	if e.captured != nil {
		x.request = e.captured.message("", call.Header, call.Params.Raw())
	}
	return func(result *upstream.Result, err error) {
		if e.captured != nil {
			if refusal, ok := errors.AsType[*protocol.Error](err); ok {
				x.response = e.captured.message("", nil, refusal.Object().Raw())
			} else if result != nil {
				x.response = e.captured.message("", nil, result.Fields.Raw())
			}
		}
		e.exchanged(x, err)
	}
}

func (e *entry) exchanged(x *exchange, err error) {
	x.took = time.Since(e.start) - x.at
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		x.status, x.code, x.reason = failure.Status, failure.Code, failure.Reason
	} else if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		x.code, x.reason = refusal.Code, "answered with an error"
	} else if err != nil {
		x.reason = "had not answered when the call ended"
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ended:
	case len(e.exchanges) == maxExchanges:
		e.omitted++
	default:
		e.exchanges = append(e.exchanges, x)
	}
}

package admin

import (
	"context"
	"errors"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/upstream"
)

// exchange is one request to an upstream, with its retries.
type exchange struct {
	Upstream string `json:"upstream"`
	Method   string `json:"method"`
	// Login marks a request for credentials, of which nothing is ever captured.
	Login bool `json:"login,omitzero"`
	// Status is an HTTP status, and Code that of an error.
	Status int `json:"status,omitzero"`
	Code   int `json:"code,omitzero"`
	// Error is why there was no answer. It has no URL and no secret.
	Error string       `json:"error,omitzero"`
	At    milliseconds `json:"at_ms"`
	Took  milliseconds `json:"took_ms"`
	// request and response are nil unless they were captured.
	request, response *message
}

// BeginHTTP implements upstream.Observer.
func (j *Journal) BeginHTTP(ctx context.Context, name string, req *upstream.HTTPRequest) func(*upstream.HTTPResponse, error) {
	e, _ := ctx.Value(entryKey{}).(*entry)
	if e == nil {
		return func(*upstream.HTTPResponse, error) {}
	}
	x := &exchange{Upstream: name, Method: req.Method, At: e.elapsed(), Login: backend.LoggingIn(ctx)}
	if e.captured != nil && !x.Login {
		target := req.Path + req.Link
		if req.Query != "" {
			target += "?" + req.Query
		}
		x.request = e.captured.message(target, req.Header, req.Body)
	}
	return func(resp *upstream.HTTPResponse, err error) {
		if resp != nil {
			x.Status = resp.Status
			if x.request != nil {
				x.response = e.captured.message("", resp.Header, resp.Body)
			}
		}
		e.addExchange(x, err)
	}
}

// BeginMCP implements upstream.Observer.
func (j *Journal) BeginMCP(ctx context.Context, name string, call *upstream.Call) func(*upstream.Result, error) {
	e, _ := ctx.Value(entryKey{}).(*entry)
	if e == nil {
		return func(*upstream.Result, error) {}
	}
	x := &exchange{Upstream: name, Method: call.Method, At: e.elapsed()}
	if len(x.Method) > maxName {
		x.Method = e.Route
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
		e.addExchange(x, err)
	}
}

func (e *entry) addExchange(x *exchange, err error) {
	x.Took = e.elapsed() - x.At
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		x.Status, x.Code, x.Error = failure.Status, failure.Code, failure.Reason
	} else if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		x.Code, x.Error = refusal.Code, "answered with an error"
	} else if err != nil {
		x.Error = "had not answered when the call ended"
	}
	_, limit := e.bounds()
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ended:
	case len(e.exchanges) == limit:
		e.omitted++
	default:
		e.exchanges = append(e.exchanges, x)
	}
}

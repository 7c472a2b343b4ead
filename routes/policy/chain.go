// Package policy has what a call goes through around its route's steps, as one middleware for each setting.
package policy

import (
	"context"
	"slices"

	"mcpproxy/routes/engine"
)

// Handler serves an invocation.
type Handler = engine.Handler

// Middleware is one link of a chain. A nil one stands for a link that a route does not need.
type Middleware func(next Handler) Handler

// Chain gives the handler that goes through the links in order, and then to last.
func Chain(last Handler, links ...Middleware) Handler {
	for _, link := range slices.Backward(links) {
		if link != nil {
			last = link(last)
		}
	}
	return last
}

// gate makes a link that turns a call away, for who made it or when, if check fails.
func gate(check func(context.Context, *engine.Invocation) error) Middleware {
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if err := check(ctx, inv); err != nil {
				inv.Refused = true
				return engine.Result{}, err
			}
			return next(ctx, inv)
		}
	}
}

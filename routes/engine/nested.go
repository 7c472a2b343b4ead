package engine

import (
	"cmp"
	"context"
	"fmt"

	"mcpproxy/internal/protocol"
)

// Handler serves an invocation. Its error is a *Suspension, or is for Invocation.Explain.
type Handler func(context.Context, *Invocation) (Result, error)

// Endpoint is a route or a flow, ready to be invoked.
type Endpoint struct {
	*Callee
	// Serve goes through all that guards it.
	Serve Handler
	// Continue is the part of Serve that a task runs: what comes once the caller is let in and its params have passed.
	Continue Handler
	// Allow gives the error for a caller who may not use it, or nil.
	Allow func(ctx context.Context, env *Env, req *Request, name string) *protocol.Error
	// Value gives the value behind one of its results, as expressions see it.
	Value func(context.Context, Result) (any, error)
}

// Router finds the routes that steps call.
type Router interface {
	// Find gives what would serve a client's call of this name, or nil.
	Find(kind protocol.Kind, name string) *Endpoint
	// HelperName gives the name under which a tool of the proxy's own, such as get_task, is served.
	HelperName(usual string) string
}

// Child gives an invocation for the same request, which shares this one's credentials, progress and limits.
func (inv *Invocation) Child(callee *Callee, input Input) *Invocation {
	return &Invocation{
		Env: inv.Env, Request: inv.Request, Shared: inv.Shared, Callee: callee, Name: inv.Name, Input: input,
		Timeout: cmp.Or(callee.Timeout, inv.Timeout), CanAsk: inv.CanAsk, Nested: true, Unattended: inv.Unattended,
		StepDepth: inv.StepDepth, RouteDepth: inv.RouteDepth, Sandbox: inv.Sandbox,
	}
}

// TakeAnswers gives the client's answers, once: they are for one step's questions, and must not settle another's.
func (inv *Invocation) TakeAnswers() protocol.Raw {
	answers := inv.Answers
	inv.Answers = nil
	return answers
}

// CannotAsk is the failure of an invocation that has a question which it can't put.
func (inv *Invocation) CannotAsk() *Failure {
	why := "which it can't do when a method, a notification, a loop, parallel, on_error or after calls it"
	if kind := inv.Callee.Kind; !kind.CanAsk() {
		why = fmt.Sprintf("which a %s can't do", kind)
	}
	if inv.Callee.Tool != "" {
		why += "; call the tool " + inv.Callee.Tool
	}
	return &Failure{Public: protocol.Errorf(protocol.CodeForbidden, "%.200s must ask the user first, %s", inv.Name, why)}
}

package engine

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/sandbox"
)

// Invocation is one run of a program: who asked for what, with which params, and what its steps share.
type Invocation struct {
	*Env
	// Request is never nil, and the invocation does not change it.
	*Request
	*Shared
	Callee *Callee
	// Name is what was asked for, which for a template or an exposed method is not the callee's own name.
	Name  string
	Input Input
	// Sandbox is the one that it runs in, or nil. That of a live route is in none, whatever its request names.
	Sandbox *sandbox.Sandbox
	// Locals are the names that its steps start with, beside the built-in ones.
	Locals map[string]any
	// Timeout is the one that bounds it: its callee's, or else that of the invocation that it is in.
	Timeout time.Duration
	// ParamsTime is how much of it went on decoding and checking the params.
	ParamsTime time.Duration
	// Resumed is the state to go on from, or nil to start. Answers are those that the client sent, until they are taken.
	Resumed *State
	Answers protocol.Raw
	// Checkpoints is nil unless it runs within a task.
	Checkpoints *Checkpoints
	// StepDepth counts the steps around its own, and RouteDepth the routes that called it.
	StepDepth, RouteDepth int
	// Nested means that it is the Child of another, and CanAsk that it may be suspended.
	Nested, CanAsk bool
	// Unattended means that it goes on when the client has left.
	Unattended bool
	// Refused means that the call was turned away, for who made it or when, before the program could return.
	Refused bool
	// Accepted means that it is a webhook's, and that its params have passed.
	Accepted bool
}

// Shared is what an invocation has in common with its children.
type Shared struct {
	// Recovered means that some steps failed, and an outcome is that of on_error.
	Recovered atomic.Bool
	// Credentials has what must be masked for this request alone.
	Credentials Credentials
	// Unrepeatable means that a request which is not safe to send twice may have reached an upstream.
	Unrepeatable atomic.Bool
	// ChangedState means that a step has written to state.
	ChangedState atomic.Bool
	// CleanupFailed means that some on_cancel steps did.
	CleanupFailed atomic.Bool
	// Stub is the index of the first stub that answered, and StubMiss says why the first route that had stubs used none.
	Stub     atomic.Pointer[int]
	StubMiss atomic.Pointer[StubMiss]
	// Followed is the id of the task that the call has started or waited for, or "".
	Followed string

	// suspended has the runs with on_cancel that wait while the proxy asks their questions. Concurrent steps never ask.
	suspended []*Runner

	// progress is the latest value that was reported, or nil. progressMu guards it.
	progress   *float64
	progressMu sync.Mutex
}

// NewInvocation gives an invocation that is in no other, with no params.
func NewInvocation(env *Env, req *Request, callee *Callee, name string) *Invocation {
	both := &struct {
		Invocation
		shared Shared
	}{Invocation: Invocation{Env: env, Request: req, Callee: callee, Name: name, Timeout: callee.Timeout, CanAsk: callee.Kind.CanAsk()}}
	both.Shared = &both.shared
	return &both.Invocation
}

// Callee is what is being invoked.
type Callee struct {
	Kind protocol.Kind
	Name string
	// Tool is the name under which a method is also a tool, or "".
	Tool string
	// Hash changes when anything that decides its results does.
	Hash string
	// StepsHash changes only when its steps or those around it do, since only they decide whether a saved task can go on.
	StepsHash func() string
	// Timeout is zero if only the context bounds the run.
	Timeout time.Duration
	// AdoptedTimeout is set on a tool that becomes a task when its upstream starts one, and then takes the place of Timeout.
	AdoptedTimeout time.Duration
	// MaxResult is the size past which its client gets a result in parts, or zero.
	MaxResult int
	// Mocked means that it uses the state of mocks, and Templated that it is a resource with variables.
	Mocked, Templated bool
	// Sandboxed means that it runs in the sandbox that a request names: it is mocked, or a part of a recording.
	Sandboxed bool
	// Format gives a Return the form of a result.
	Format func(ctx context.Context, ret *Return, name string) (Result, error)
}

// AdoptsTasks reports whether it becomes a task when its upstream starts one.
func (c *Callee) AdoptsTasks() bool { return c.AdoptedTimeout > 0 }

// LogName is the callee as the log names it: a URI's variables are params, so a resource goes by its template.
func (inv *Invocation) LogName() zap.Field {
	switch inv.Callee.Kind {
	case protocol.Resource:
		return zap.String("route", inv.Callee.Name)
	case protocol.Flow:
		return zap.String("flow", inv.Callee.Name)
	}
	return zap.String("route", inv.Name)
}

// VersionOf gives what must not have changed about a callee when the invocation is resumed inside it.
func (inv *Invocation) VersionOf(callee *Callee) string {
	if inv.Task != "" {
		return callee.StepsHash()
	}
	return callee.Hash
}

// Identity is equal for two invocations exactly when they are one caller's, of one version of a callee, with equal params.
func (inv *Invocation) Identity(ctx context.Context) ([]byte, error) {
	if err := inv.Input.Decode(ctx); err != nil {
		return nil, err
	}
	return protocol.Marshal([]any{inv.Caller.ID, string(inv.Callee.Kind), inv.Name, inv.Callee.Hash, inv.Input.Value})
}

// Input is an invocation's params. They are decoded only if a schema or an expression needs them.
type Input struct {
	// Methods have Fields, tools and prompts have Raw, and resources only Value.
	Fields protocol.Object
	Raw    protocol.Raw
	Value  map[string]any
	// Changed means that Value has defaults which Fields and Raw lack.
	Changed bool
	// Pinned names the params that a caller can't choose.
	Pinned []string
	// parts has what DecodeOnly decoded.
	parts map[string]any
}

// IsPinned reports whether a name is among Pinned, in any letter case.
func (in *Input) IsPinned(name string) bool {
	return slices.ContainsFunc(in.Pinned, func(pinned string) bool { return strings.EqualFold(pinned, name) })
}

// Decode sets Value, and charges the call for it.
func (in *Input) Decode(ctx context.Context) error { return in.DecodeOnly(ctx, protocol.SelectAll) }

// DecodeOnly decodes the parts that expressions read. It sets Value only if that is all of them.
func (in *Input) DecodeOnly(ctx context.Context, parts *protocol.Selection) (err error) {
	switch {
	case in.Value != nil:
	case in.Raw == nil:
		in.parts, _, err = budget.DecodeFields(ctx, in.Fields, parts)
	default:
		var v any
		v, _, err = budget.DecodeOnly(ctx, in.Raw, parts)
		in.parts, _ = v.(map[string]any)
	}
	if in.Value == nil && parts == protocol.SelectAll {
		in.Value = in.parts
	}
	return err
}

// read gives the params as expressions see them.
func (in *Input) read() map[string]any {
	if in.Value != nil {
		return in.Value
	}
	return in.parts
}

// Size is about the length of the params as they came.
func (in *Input) Size() int { return max(len(in.Raw), in.Fields.Size()) }

// Object gives the params to pass on: as they came, unless defaults were added.
func (in *Input) Object() (protocol.Object, error) {
	if in.Raw == nil && !in.Changed {
		return in.Fields, nil
	}
	raw, err := in.JSON()
	if err != nil {
		return nil, err
	}
	return protocol.ParseObject(raw)
}

// JSON is Object as text.
func (in *Input) JSON() (protocol.Raw, error) {
	switch {
	case in.Changed:
		return protocol.Marshal(in.Value)
	case in.Raw != nil:
		return in.Raw, nil
	}
	return in.Fields.Raw(), nil
}

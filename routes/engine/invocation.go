package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// Invocation is one run of a program: who asked for what, with which params, and what its steps share.
// It has its own copy of the request, and so may outlive that.
type Invocation struct {
	*Env
	Request
	Callee Callee
	// Name is what was asked for, which for a template or an exposed method is not the callee's own name.
	Name  string
	Input Input
	// Resumed is the state to go on from, or nil to start.
	Resumed *State

	// Refused means that the call was turned away, for who made it or when, before the program could answer.
	Refused bool
	// Recovered means that the steps failed, and on_error had the last word.
	Recovered bool
	// Credentials has what must be masked for this invocation alone.
	Credentials Credentials
	// Collected is the size of the outcomes that loops have kept.
	Collected atomic.Int64
	// progress is the latest value that was reported, or nil. progressMu guards it.
	progress   *float64
	progressMu sync.Mutex
}

// Callee is what is being invoked.
type Callee struct {
	Kind protocol.Kind
	Name string
	// Hash changes when anything that decides its answers does.
	Hash string
	// Timeout is zero if only the context bounds the run.
	Timeout time.Duration
	// Mocked means that it uses the state of mocks, and Templated that it is a resource with variables.
	Mocked, Templated bool
	// Format gives an answer the form of a result.
	Format func(answer *Answer, name string) (Result, error)
}

// LogName is the callee as the log names it: a URI's variables are params, so a resource goes by its template.
func (inv *Invocation) LogName() zap.Field {
	if inv.Callee.Kind == protocol.Resource {
		return zap.String("route", inv.Callee.Name)
	}
	return zap.String("route", inv.Name)
}

// Identity is equal for two invocations exactly when they are one caller's, of one version of a callee, with equal params.
func (inv *Invocation) Identity() ([]byte, error) {
	if err := inv.Input.Decode(); err != nil {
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
}

// Decode sets Value.
func (in *Input) Decode() (err error) {
	if in.Value != nil {
		return nil
	}
	if in.Raw == nil {
		in.Value, err = in.Fields.Map()
		return err
	}
	v, err := protocol.Decode(in.Raw)
	in.Value, _ = v.(map[string]any)
	return err
}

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

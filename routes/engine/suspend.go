package engine

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// State is all that a suspended run needs in order to go on. What is not in it is lost.
type State struct {
	// ID makes it good for one use.
	ID      string
	Expires time.Time
	// Path leads to the step that is suspended: its index among the program's steps, then among those inside that one, and so on.
	Path []int
	// Names has the names that later steps read.
	Names protocol.Raw
	// Last and Pages are the runner's. Last is kept only if it may become the result.
	Last  *Reply          `json:",omitzero"`
	Pages map[string]Page `json:",omitzero"`
	// Tokens are those obtained so far, which the names and the reply may hold.
	Tokens []string `json:",omitzero"`
	// Collected is the invocation's, and Progress the latest value that it reported, if any.
	Collected int64    `json:",omitzero"`
	Progress  *float64 `json:",omitzero"`

	// Own is the suspended step's own data.
	Own protocol.Raw `json:",omitzero"`
	// Upstream is the state of an upstream that asked, and Replica the one that holds that call open, if any does.
	Upstream, Replica string `json:",omitzero"`
	// Hook counts from 1 the hook before the body that this is the state of. It is zero for the body's.
	Hook int `json:",omitzero"`
	// Inner is the state of the flow or route that the suspended step called, and InnerHash the version of that.
	Inner     *State `json:",omitzero"`
	InnerHash string `json:",omitzero"`
}

// Unwrap gives the inner state, which is good for as long as this one.
func (s *State) Unwrap() *State {
	inner := *s.Inner
	inner.Expires = s.Expires
	return &inner
}

// size is about how many bytes of values the state holds.
func (s *State) size() int {
	if s == nil {
		return 0
	}
	size := len(s.Names) + len(s.Own) + s.Inner.size()
	if s.Last != nil {
		size += s.Last.Size() + s.Last.Meta.Size()
	}
	return size
}

// maxStateBytes bounds the values in a state, which the client has to carry.
const maxStateBytes = 64 << 10

// Suspension ends one round of a run with questions for the client.
type Suspension struct {
	State     State
	Questions protocol.Object
	// Abandon, unless nil, is to be called if the run will not be resumed.
	Abandon func()
}

func (*Suspension) Error() string { return "the route waits for answers" }

// Wrap gives the suspension of a step whose callee, which has this hash, is suspended.
func (s *Suspension) Wrap(hash string) *Suspension {
	return &Suspension{Questions: s.Questions, Abandon: s.Abandon, State: State{ID: s.State.ID, Replica: s.State.Replica, Inner: &s.State, InnerHash: hash}}
}

// Suspend completes a step's suspension with the state of the run, and gives it as the step's error.
// Keep has the names that will be read when the run goes on.
func (r *Runner) Suspend(s *Suspension, keep []string) (err error) {
	state := &s.State
	state.ID, state.Pages, state.Collected = cmp.Or(state.ID, rand.Text()), r.Pages, r.Collected.Load()
	for _, tokens := range r.Credentials.appendTokens(nil) {
		state.Tokens = append(state.Tokens, tokens.Secrets()...)
	}
	// A retry is a new request, whose progress starts afresh.
	if r.Conversing {
		state.Progress = r.progress
	}
	names := map[string]any{}
	for _, name := range keep {
		names[name] = tagBytes(r.Scope.Get(name), state.ID)
	}
	if state.Names, err = protocol.Marshal(names); err == nil && state.size() > maxStateBytes {
		err = fmt.Errorf("the values that are needed after an ask take %d bytes, and may take %d; keep only the parts that matter with let", state.size(), maxStateBytes)
	}
	if err != nil {
		s.abandon()
		return err
	}
	return s
}

func (s *Suspension) abandon() {
	if s.Abandon != nil {
		s.Abandon()
	}
}

// restore undoes Suspend.
func (r *Runner) restore(state *State) error {
	r.Last, r.Pages, r.progress = state.Last, state.Pages, state.Progress
	r.Credentials.AddTokens(mask.NewSet(state.Tokens...))
	r.Collected.Store(state.Collected)
	v, err := protocol.Decode(state.Names)
	names, _ := untagBytes(v, state.ID).(map[string]any)
	for name, v := range names {
		r.Scope.Set(name, v)
	}
	return err
}

// tagBytes wraps bytes in an object, since JSON would bring them back as text. No value can know the random tag.
func tagBytes(v any, tag string) any {
	return protocol.MapLeaves(v, func(leaf any) any {
		if data, ok := leaf.([]byte); ok {
			return map[string]any{tag: data}
		}
		return leaf
	})
}

// untagBytes undoes tagBytes, in place.
func untagBytes(v any, tag string) any {
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			v[i] = untagBytes(item, tag)
		}
	case map[string]any:
		if text, ok := v[tag].(string); ok {
			data, _ := base64.StdEncoding.DecodeString(text) // it was sealed as written
			return data
		}
		for key, item := range v {
			v[key] = untagBytes(item, tag)
		}
	}
	return v
}

package engine

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// State is all that a run needs in order to go on, after a question or as a task. What is not in it is lost.
// Tasks are stored with it, so its JSON is part of the stored format.
type State struct {
	// ID makes a suspended one good for one use.
	ID      string    `json:",omitzero"`
	Expires time.Time `json:",omitzero"`
	// Path leads to the step where the run stands: its index among the program's steps, then among those inside that
	// one, and so on. It is empty before the first.
	Path []int `json:",omitzero"`
	// Names has the names that later steps read.
	Names map[string]protocol.Raw `json:",omitzero"`
	// Last and Pages are the runner's. Last is kept only if it may become the result.
	Last  *Reply          `json:",omitzero"`
	Pages map[string]Page `json:",omitzero"`
	// Tokens are those obtained so far, which the names and the reply may hold.
	Tokens []string `json:",omitzero"`
	// Noted is set only on the outermost state of a task.
	Noted NotedCredentials `json:",omitzero"`
	// Progress is the latest value that the invocation reported, if any.
	Progress *float64 `json:",omitzero"`
	// Own is the step's own data.
	Own protocol.Raw `json:",omitzero"`
	// Upstream is the state of an upstream that asked, and Replica the one that holds that call open, if any does.
	Upstream, Replica string `json:",omitzero"`
	// Hook counts from 1 the hook before the body that this is the state of. It is zero for the body's.
	Hook int `json:",omitzero"`
	// Inner is the state of the flow or route that the step called, and InnerHash the version of that.
	Inner     *State `json:",omitzero"`
	InnerHash string `json:",omitzero"`
	// Followed is set, in place of all the rest, for a call that passes on the questions of a task.
	Followed *FollowedTask `json:",omitzero"`
	// NotStarted is set for the moment in which a task step learns why its task could not be stored.
	NotStarted error `json:"-"`
	Checkpoint
}

// FollowedTask is a task, and which round of its questions a call has passed on.
type FollowedTask struct {
	ID    string
	Round int
}

// Unwrap gives the inner state, which is good for as long as this one.
func (s *State) Unwrap() *State {
	inner := *s.Inner
	inner.Expires = s.Expires
	return &inner
}

// walk visits a state, which may be nil, and all those inside it.
func (s *State) walk(visit func(*State)) {
	if s == nil {
		return
	}
	visit(s)
	s.Inner.walk(visit)
	for _, branch := range s.Branches {
		branch.walk(visit)
	}
}

// size is about how many bytes of values the state holds.
func (s *State) size() (size int) {
	s.walk(func(s *State) {
		size += len(s.Own)
		for name, value := range s.Names {
			size += len(name) + len(value)
		}
		if s.Last != nil {
			size += s.Last.Size() + s.Last.Meta.Size()
		}
	})
	return size
}

// capture fills a state with what the runner has, but for its names and its latest reply.
func (r *Runner) capture(state *State) {
	state.Pages = r.Pages
	for _, tokens := range r.Credentials.appendTokens(nil) {
		state.Tokens = append(state.Tokens, tokens.Secrets()...)
	}
	// A retry is a new request, whose progress starts afresh.
	if r.Conversing {
		r.progressMu.Lock()
		state.Progress = r.progress
		r.progressMu.Unlock()
	}
}

// NoteCredentials completes the outermost state of a task, if an observer keeps the call.
func (inv *Invocation) NoteCredentials(state *State) {
	if inv.Captured {
		state.Noted = inv.Credentials.noted()
	}
}

// ResumeTask makes the invocation go on from the outermost state of a task, whose values hold these secrets.
func (inv *Invocation) ResumeTask(state *State, secrets []string) {
	inv.Resumed = state
	inv.Credentials.restoreNoted(state.Noted)
	inv.Credentials.AddTokens(mask.NewSet(secrets...))
}

// restore gives the runner what a state has.
func (r *Runner) restore(state *State) error {
	r.Last, r.Pages = state.Last, state.Pages
	r.Credentials.AddTokens(mask.NewSet(state.Tokens...))
	if r.position == nil || r.position.depth == 0 { // the run around a branch has restored these
		r.progressMu.Lock()
		r.progress = state.Progress
		r.progressMu.Unlock()
	}
	for name, raw := range state.Names {
		v, err := decodeValue(r.Ctx, raw)
		if err != nil {
			return err
		}
		r.Scope.Set(name, v)
	}
	if r.position != nil {
		r.noteEncoded(state.Names)
	}
	return nil
}

// encodeValue gives a value as a state holds it: after a random tag, with which any bytes in it are wrapped, since JSON
// would bring those back as text.
func encodeValue(v any) (protocol.Raw, error) {
	var tag string
	tagged := protocol.MapLeaves(v, func(leaf any) any {
		data, ok := leaf.([]byte)
		if !ok {
			return leaf
		}
		if tag == "" {
			tag = rand.Text()
		}
		return map[string]any{tag: data}
	})
	return protocol.Marshal([]any{tag, tagged})
}

// decodeValue undoes encodeValue, and gives nil for nil.
func decodeValue(ctx context.Context, raw protocol.Raw) (any, error) {
	if raw == nil {
		return nil, nil
	}
	v, err := budget.Decode(ctx, raw)
	if err != nil {
		return nil, err
	}
	pair := v.([]any)
	if tag := pair[0].(string); tag != "" {
		return untagBytes(pair[1], tag), nil
	}
	return pair[1], nil
}

// untagBytes unwraps bytes, in place.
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

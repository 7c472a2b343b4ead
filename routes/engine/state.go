package engine

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// State is all that a run needs in order to go on, after a question or as a task. What is not in it is lost.
// Tasks are stored with it, so its JSON is part of the stored format.
type State struct {
	// ID makes it good for one use.
	ID      string
	Expires time.Time `json:",omitzero"`
	// Path leads to the step where the run stands: its index among the program's steps, then among those inside that
	// one, and so on. It is empty before the first.
	Path []int `json:",omitzero"`
	// Names has the names that later steps read.
	Names protocol.Raw `json:",omitzero"`
	// Last and Pages are the runner's. Last is kept only if it may become the result.
	Last  *Reply          `json:",omitzero"`
	Pages map[string]Page `json:",omitzero"`
	// Tokens are those obtained so far, which the names and the reply may hold.
	Tokens []string `json:",omitzero"`
	// Collected is the invocation's, and Progress the latest value that it reported, if any.
	Collected int64    `json:",omitzero"`
	Progress  *float64 `json:",omitzero"`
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

// values gives the parts of a state that steps made, at any depth.
func (s *State) values() (all [][]byte) {
	s.walk(func(s *State) {
		all = append(all, s.Names, s.Own, s.Result)
		if s.Last != nil {
			all = append(all, s.Last.Body.Data, s.Last.Fields.Raw(), s.Last.Meta.Raw())
		}
	})
	return all
}

// size is about how many bytes of values the state holds.
func (s *State) size() (size int) {
	for _, value := range s.values() {
		size += len(value)
	}
	return size
}

// NoteSecrets adds to the state's tokens each secret that its values hold. The process that goes on with it may never
// have seen that one, and must mask it all the same.
func (s *State) NoteSecrets(known *mask.Set) {
	holds := func(set *mask.Set) bool { return slices.ContainsFunc(s.values(), mask.Filter{set}.Finds) }
	if known == nil || !holds(known) {
		return
	}
	for _, secret := range known.Secrets() {
		if !slices.Contains(s.Tokens, secret) && holds(mask.NewSet(secret)) {
			s.Tokens = append(s.Tokens, secret)
		}
	}
}

// capture fills a state with what the runner has, of whose names it takes those in keep.
func (r *Runner) capture(state *State, keep []string) (err error) {
	state.ID, state.Pages, state.Collected = cmp.Or(state.ID, rand.Text()), r.Pages, r.Collected.Load()
	for _, tokens := range r.Credentials.appendTokens(nil) {
		state.Tokens = append(state.Tokens, tokens.Secrets()...)
	}
	// A retry is a new request, whose progress starts afresh.
	if r.Conversing {
		r.progressMu.Lock()
		state.Progress = r.progress
		r.progressMu.Unlock()
	}
	names := map[string]any{}
	for _, name := range keep {
		names[name] = r.Scope.Get(name)
	}
	state.Names, err = state.encode(names)
	return err
}

// restore undoes capture.
func (r *Runner) restore(state *State) error {
	r.Last, r.Pages = state.Last, state.Pages
	r.Credentials.AddTokens(mask.NewSet(state.Tokens...))
	if r.place == nil || !r.place.branch { // the run around a branch has restored these
		r.progressMu.Lock()
		r.progress = state.Progress
		r.progressMu.Unlock()
		r.Collected.Store(state.Collected)
	}
	v, err := state.decode(state.Names)
	names, _ := v.(map[string]any)
	for name, v := range names {
		r.Scope.Set(name, v)
	}
	return err
}

// encode wraps bytes in an object, since JSON would bring them back as text. No value can know the state's random ID.
func (s *State) encode(v any) (protocol.Raw, error) {
	return protocol.Marshal(protocol.MapLeaves(v, func(leaf any) any {
		if data, ok := leaf.([]byte); ok {
			return map[string]any{s.ID: data}
		}
		return leaf
	}))
}

// decode undoes encode.
func (s *State) decode(raw protocol.Raw) (any, error) {
	if raw == nil {
		return nil, nil
	}
	v, err := protocol.Decode(raw)
	return untagBytes(v, s.ID), err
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

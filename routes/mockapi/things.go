package mockapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/sandbox"
)

// thing is one stored object.
type thing struct {
	// ID is unique in the upstream, and sorts by age. It is not the id among its fields.
	ID   string
	Kind string
	// Parents are the things that the path led through when it was made, the outermost first.
	Parents []parent
	// Aliases are the names under which it is found now. Any other that leads to it is an old one.
	Aliases []string
	// Assumed means that nobody made it: it was asked for, so it is taken to exist. It is on no list.
	Assumed bool
	// Seed makes the same values each time that a reply needs a field which it lacks.
	Seed uint64
	Data protocol.Raw

	// fields is Data decoded, and stored the whole as it was read.
	fields map[string]any
	stored []byte
}

type parent struct{ Kind, ID string }

// idLength is that of every ID.
const idLength = 10

// unsavedID is that of a thing which is not stored.
const unsavedID = "unsaved"

// everywhere is the scope of all things. Any other scope is the ID of a parent.
const everywhere = ""

// scopes gives every scope that the thing is in, the nearest last.
func (t *thing) scopes() []string {
	scopes := []string{everywhere}
	for _, p := range t.Parents {
		scopes = append(scopes, p.ID)
	}
	return scopes
}

// aliasOf names the thing of a kind, within a scope, whose keys have these values.
func aliasOf(kind, scope string, keys, values []string) string {
	query := url.Values{}
	for i, key := range keys {
		query.Set(key, values[i])
	}
	return kind + "@" + scope + "?" + query.Encode()
}

// things is an upstream's part of mock state. Each method is safe beside those of other calls and replicas.
//
// An alias outlives its thing, and that is how a deleted thing differs from one never seen.
type things struct {
	ctx    context.Context
	space  store.Space
	caller string
	prefix string
}

func storeFailed(err error) error {
	if err != nil {
		return &StoreError{err}
	}
	return nil
}

// isFull reports whether a write was refused for lack of room, in the server's state or a sandbox's.
func isFull(err error) bool {
	_, limited := errors.AsType[*sandbox.LimitError](err)
	return limited || errors.Is(err, store.ErrFull)
}

func (s things) key(group, name string) store.Key {
	return store.Key{Group: s.prefix + group, Name: name, Owner: s.caller}
}

func listGroup(kind, scope string) string { return "list:" + scope + ":" + kind }

// next gives 1, 2, 3 and so on for each counter.
func (s things) next(counter string) (int, error) {
	n, _, err := s.space.Incr(s.ctx, s.key("counters", counter), 0, 0)
	return n, storeFailed(err)
}

func (s things) newID() (string, error) {
	n, err := s.next("things")
	return fmt.Sprintf("%0*d", idLength, n), err
}

// get gives nil for a thing that is gone.
func (s things) get(id string) (*thing, error) {
	stored, err := s.space.Get(s.ctx, s.key("things", id))
	if stored == nil {
		return nil, storeFailed(err)
	}
	t := &thing{stored: stored}
	if err := json.Unmarshal(stored, t); err != nil {
		return nil, storeFailed(err)
	}
	fields, err := protocol.Decode(t.Data)
	t.fields, _ = fields.(map[string]any)
	return t, storeFailed(err)
}

// someFields gives those of a thing's fields that are wanted, or nil if it is gone. It is much cheaper than get.
func (s things) someFields(id string, wanted []string) (map[string]any, error) {
	stored, err := s.space.Get(s.ctx, s.key("things", id))
	if stored == nil {
		return nil, storeFailed(err)
	}
	t, err := protocol.ParseObject(stored)
	if err != nil {
		return nil, storeFailed(err)
	}
	fields, err := t.Object("Data").Filter(func(name string) bool { return slices.Contains(wanted, name) }).Map()
	return fields, storeFailed(err)
}

// find gives the thing that has an alias now, or nil, and the ID of the last to have had it, or "".
func (s things) find(alias string) (t *thing, lastID string, err error) {
	id, err := s.space.Get(s.ctx, s.key("aliases", alias))
	if id == nil {
		return nil, "", storeFailed(err)
	}
	if t, err = s.get(string(id)); t != nil && !slices.Contains(t.Aliases, alias) {
		t = nil
	}
	return t, string(id), err
}

// point moves an alias from one ID, or from none, to another. It reports false if another call got there first.
func (s things) point(alias, from, to string) (bool, error) {
	var old []byte
	if from != "" {
		old = []byte(from)
	}
	done, err := s.space.Swap(s.ctx, s.key("aliases", alias), old, []byte(to), 0)
	return done, storeFailed(err)
}

// save writes a thing, and reports false if it has changed since it was read.
func (s things) save(t *thing) (done bool, err error) {
	if t.Data, err = protocol.Marshal(t.fields); err != nil {
		return false, err
	}
	encoded, err := json.Marshal(t)
	if err != nil {
		return false, err
	}
	if done, err = s.space.Swap(s.ctx, s.key("things", t.ID), t.stored, encoded, 0); done {
		t.stored = encoded
	}
	return done, storeFailed(err)
}

// What an entry of a list says of its thing.
const (
	listed   = "listed"
	unlisted = "unlisted"
)

// index enters a thing in each of its scopes. An assumed one is entered too, so that it goes with its parent.
func (s things) index(t *thing) error {
	state := listed
	if t.Assumed {
		state = unlisted
	}
	for _, scope := range t.scopes() {
		if scope == everywhere && t.Assumed {
			continue
		}
		if scope != everywhere {
			if err := s.space.Set(s.ctx, s.key("kinds:"+scope, t.Kind), []byte(listed), 0); err != nil {
				return storeFailed(err)
			}
		}
		if err := s.space.Set(s.ctx, s.key(listGroup(t.Kind, scope), t.ID), []byte(state), 0); err != nil {
			return storeFailed(err)
		}
	}
	// A delete that ran meanwhile has missed these entries.
	for _, id := range append(t.scopes()[1:], t.ID) {
		if stored, err := s.space.Get(s.ctx, s.key("things", id)); err != nil {
			return storeFailed(err)
		} else if stored == nil {
			return s.remove(t)
		}
	}
	return nil
}

// list gives the IDs of the things that were made in a scope, the oldest first.
func (s things) list(kind, scope string) (ids []string, err error) {
	entries, err := s.space.List(s.ctx, s.prefix+listGroup(kind, scope), "")
	for _, e := range entries {
		if string(e.Value) == listed {
			ids = append(ids, e.Name)
		}
	}
	return ids, storeFailed(err)
}

// remove deletes a thing and all that were made under it.
func (s things) remove(t *thing) error {
	if err := s.space.Delete(s.ctx, s.key("things", t.ID)); err != nil {
		return storeFailed(err)
	}
	for _, scope := range t.scopes() {
		if err := s.space.Delete(s.ctx, s.key(listGroup(t.Kind, scope), t.ID)); err != nil {
			return storeFailed(err)
		}
	}
	kinds, err := s.space.List(s.ctx, s.prefix+"kinds:"+t.ID, "")
	if err != nil || len(kinds) == 0 {
		return storeFailed(err)
	}
	for _, kind := range kinds {
		if err := s.removeAll(kind.Name, t.ID); err != nil {
			return err
		}
	}
	return storeFailed(s.space.Clear(s.ctx, s.prefix+"kinds:"+t.ID))
}

func (s things) removeAll(kind, scope string) error {
	entries, err := s.space.List(s.ctx, s.prefix+listGroup(kind, scope), "")
	if err != nil {
		return storeFailed(err)
	}
	for _, e := range entries {
		child, err := s.get(e.Name)
		if child != nil {
			err = s.remove(child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

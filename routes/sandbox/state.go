package sandbox

import (
	"context"
	"strconv"
	"time"

	"mcpproxy/internal/store"
)

// State gives the space of all that mocks remember in the sandbox. A write that does not fit gets a *LimitError.
func (s *Sandbox) State() store.Space { return stateSpace{s} }

// stateSpace keeps all its groups inside the sandbox's one, so that they are bounded and end together.
type stateSpace struct{ *Sandbox }

// inner gives a key's place in the sandbox's group. The length keeps one group and name from passing for another pair.
func (s stateSpace) inner(key store.Key) store.Key {
	return s.key(statePrefix + strconv.Itoa(len(key.Group)) + ":" + key.Group + key.Name)
}

func (s stateSpace) Get(ctx context.Context, key store.Key) ([]byte, error) {
	return s.registry.data.Get(ctx, s.inner(key))
}

func (s stateSpace) Touch(ctx context.Context, key store.Key, ttl time.Duration) ([]byte, error) {
	return s.registry.data.Touch(ctx, s.inner(key), ttl)
}

func (s stateSpace) Set(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	return s.explain(s.registry.data.Set(ctx, s.inner(key), value, ttl))
}

func (s stateSpace) Swap(ctx context.Context, key store.Key, old, value []byte, ttl time.Duration) (bool, error) {
	swapped, err := s.registry.data.Swap(ctx, s.inner(key), old, value, ttl)
	return swapped, s.explain(err)
}

func (s stateSpace) Incr(ctx context.Context, key store.Key, start int, ttl time.Duration) (int, time.Duration, error) {
	n, left, err := s.registry.data.Incr(ctx, s.inner(key), start, ttl)
	return n, left, s.explain(err)
}

func (s stateSpace) Delete(ctx context.Context, key store.Key) error {
	return s.registry.data.Delete(ctx, s.inner(key))
}

func (s stateSpace) List(ctx context.Context, group, prefix string) ([]store.Entry, error) {
	start := s.inner(store.Key{Group: group})
	entries, err := s.registry.data.List(ctx, start.Group, start.Name+prefix)
	for i := range entries {
		entries[i].Name = entries[i].Name[len(start.Name):]
	}
	return entries, err
}

func (s stateSpace) Clear(ctx context.Context, group string) error {
	return s.ClearPrefix(ctx, group, "")
}

func (s stateSpace) ClearPrefix(ctx context.Context, group, prefix string) error {
	start := s.inner(store.Key{Group: group, Name: prefix})
	return s.registry.data.ClearPrefix(ctx, start.Group, start.Name)
}

func (s stateSpace) ClearAll(ctx context.Context) error {
	return s.registry.data.ClearPrefix(ctx, s.ids.data, statePrefix)
}

func (s stateSpace) Watch(ctx context.Context, key store.Key, changed func()) (stop func(), err error) {
	return s.registry.data.Watch(ctx, s.inner(key), changed)
}

func (s stateSpace) Len(ctx context.Context) (int, error) {
	entries, err := s.registry.data.List(ctx, s.ids.data, statePrefix)
	return len(entries), err
}

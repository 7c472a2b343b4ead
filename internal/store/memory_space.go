package store

import (
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// memorySpace spreads its groups over shards, so that callers do not wait for one another.
type memorySpace struct {
	now    func() time.Time
	seed   maphash.Seed
	bounds atomic.Pointer[Bounds]
	keys   atomic.Int64
	bytes  atomic.Int64
	// swept is when a full space last looked for expired keys, in Unix nanoseconds.
	swept    atomic.Int64
	shards   [16]shard
	watchers watchers
}

type shard struct {
	mu     sync.Mutex // guards all below
	groups map[string]map[string]item
	// usage is nil unless the space has group bounds.
	usage map[string]groupUsage
}

type item struct {
	value   []byte
	expires time.Time // zero for never
}

func (i item) expired(now time.Time) bool { return !i.expires.IsZero() && !now.Before(i.expires) }

func expiry(now time.Time, ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return now.Add(ttl)
}

func size(key Key, value []byte) int64 {
	if value == nil {
		return 0
	}
	const bookkeeping = 128 // its share of the maps that hold it
	return int64(bookkeeping + len(key.Group) + len(key.Name) + len(value))
}

func newMemorySpace(now func() time.Time) *memorySpace {
	return &memorySpace{now: now, seed: maphash.MakeSeed()}
}

func (s *memorySpace) lock(group string) *shard {
	sh := &s.shards[maphash.String(s.seed, group)%uint64(len(s.shards))]
	sh.mu.Lock()
	return sh
}

// update is the one place where a key changes. Change gets the zero item for a missing key, and gives it to delete one.
// KeepGroup starts the group's idle time again.
func (s *memorySpace) update(key Key, keepGroup bool, change func(old item, now time.Time) (item, error)) error {
	for {
		now := s.now() // before the lock, which every call of one session takes
		sh := s.lock(key.Group)
		idle := s.bounds.Load().GroupIdle
		if idle > 0 {
			s.dropIfIdle(sh, key.Group, now)
		}
		old := sh.groups[key.Group][key.Name]
		if old.expired(now) {
			old = item{}
		}
		next, err := change(old, now)
		if err == nil {
			err = s.put(sh, key, next)
		}
		if errors.Is(err, ErrGroupFull) && s.dropExpiredFrom(sh, key.Group, now) {
			err = s.put(sh, key, next)
		}
		if idle > 0 && keepGroup {
			sh.keep(key.Group, now.Add(idle))
		}
		sh.mu.Unlock()
		if !errors.Is(err, ErrFull) || errors.Is(err, ErrGroupFull) || size(key, next.value) > s.bounds.Load().Bytes/2 || !s.makeRoom(now) {
			return err
		}
	}
}

// write is update for an operation that watchers hear of.
func (s *memorySpace) write(key Key, change func(old item, now time.Time) (item, error)) error {
	err := s.update(key, true, change)
	s.watchers.wakeKey(key)
	return err
}

// put stores or deletes an item and keeps the counts. The shard is locked.
func (s *memorySpace) put(sh *shard, key Key, next item) error {
	group := sh.groups[key.Group]
	old, existed := group[key.Name]
	grown, added := size(key, next.value)-size(key, old.value), int64(0)
	switch {
	case next.value == nil && !existed:
		return nil
	case next.value == nil:
		added = -1
	case !existed:
		added = 1
	}
	bounds := s.bounds.Load()
	if bounds.limitsGroups() && bounds.overfillsGroup(int64(len(group)), sh.usage[key.Group].bytes, added > 0, grown) {
		return ErrGroupFull
	}
	if grown != 0 {
		keys, total := s.keys.Add(added), s.bytes.Add(grown)
		if added > 0 && keys > int64(bounds.Keys) || grown > 0 && total > bounds.Bytes {
			s.keys.Add(-added)
			s.bytes.Add(-grown)
			return ErrFull
		}
	}
	switch {
	case next.value == nil && len(group) == 1:
		delete(sh.groups, key.Group)
	case next.value == nil:
		delete(group, key.Name)
	case group != nil:
		group[key.Name] = next
	case sh.groups != nil:
		sh.groups[key.Group] = map[string]item{key.Name: next}
	default:
		sh.groups = map[string]map[string]item{key.Group: {key.Name: next}}
	}
	if bounds.limitsGroups() {
		sh.count(key.Group, grown, next.expires)
	}
	return nil
}

// makeRoom reports whether it freed anything.
func (s *memorySpace) makeRoom(now time.Time) bool {
	// A sweep reads every key, so a flood of refused writes must not start one each: the pause is many times its cost.
	pause := 100*time.Millisecond + time.Duration(s.keys.Load())*10*time.Microsecond
	if last := s.swept.Load(); now.UnixNano()-last > int64(pause) && s.swept.CompareAndSwap(last, now.UnixNano()) && s.sweep() > 0 {
		return true
	}
	seen := 0
	return s.bounds.Load().Evict && s.deleteMatching(func(item) bool { seen++; return seen%8 == 1 }) > 0
}

func (s *memorySpace) sweep() int {
	now := s.now()
	return s.deleteMatching(func(i item) bool { return i.expired(now) })
}

// deleteMatching also deletes the groups that have ended.
func (s *memorySpace) deleteMatching(matches func(item) bool) (dropped int) {
	now := s.now()
	for i := range s.shards {
		sh := &s.shards[i]
		sh.mu.Lock()
		for group := range sh.groups {
			dropped += s.dropIfIdle(sh, group, now) + s.dropFrom(sh, group, matches)
		}
		sh.mu.Unlock()
	}
	return dropped
}

func (s *memorySpace) dropFrom(sh *shard, group string, matches func(item) bool) (dropped int) {
	for name, it := range sh.groups[group] {
		if matches(it) && s.put(sh, Key{group, name}, item{}) == nil {
			dropped++
		}
	}
	return dropped
}

func (s *memorySpace) Get(_ context.Context, key Key) (value []byte, err error) {
	err = s.update(key, false, func(old item, _ time.Time) (item, error) {
		value = old.value
		return old, nil
	})
	return value, err
}

func (s *memorySpace) Touch(_ context.Context, key Key, ttl time.Duration) (value []byte, err error) {
	err = s.update(key, true, func(old item, now time.Time) (item, error) {
		value = old.value
		return item{value, expiry(now, ttl)}, nil
	})
	return value, err
}

func (s *memorySpace) Set(_ context.Context, key Key, value []byte, ttl time.Duration) error {
	return s.write(key, func(_ item, now time.Time) (item, error) { return item{value, expiry(now, ttl)}, nil })
}

func (s *memorySpace) Swap(_ context.Context, key Key, want, value []byte, ttl time.Duration) (swapped bool, err error) {
	err = s.write(key, func(old item, now time.Time) (item, error) {
		if swapped = bytes.Equal(old.value, want); !swapped {
			return old, nil
		}
		return item{value, expiry(now, ttl)}, nil
	})
	return swapped && err == nil, err
}

func (s *memorySpace) Incr(_ context.Context, key Key, start int, ttl time.Duration) (n int, left time.Duration, err error) {
	err = s.write(key, func(old item, now time.Time) (_ item, err error) {
		if old.value == nil {
			n, old.expires = start, expiry(now, ttl)
		} else {
			n, err = strconv.Atoi(string(old.value))
		}
		if err != nil || n == math.MaxInt {
			return old, ErrNotInteger
		}
		n, left = n+1, max(old.expires.Sub(now), 0)
		return item{strconv.AppendInt(nil, int64(n), 10), old.expires}, nil
	})
	return n, left, err
}

func (s *memorySpace) Delete(_ context.Context, key Key) error {
	return s.write(key, func(item, time.Time) (item, error) { return item{}, nil })
}

func (s *memorySpace) List(_ context.Context, group, prefix string) ([]Entry, error) {
	var entries []Entry
	total := 0
	sh, now := s.lock(group), s.now()
	s.dropIfIdle(sh, group, now)
	for name, it := range sh.groups[group] {
		if strings.HasPrefix(name, prefix) && !it.expired(now) {
			entries = append(entries, Entry{name, it.value})
			if total += len(it.value); len(entries) > MaxListed || total > MaxListedBytes {
				sh.mu.Unlock()
				return nil, ErrTooMany
			}
		}
	}
	sh.mu.Unlock()
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func (s *memorySpace) Clear(ctx context.Context, group string) error {
	return s.ClearPrefix(ctx, group, "")
}

func (s *memorySpace) ClearPrefix(_ context.Context, group, prefix string) error {
	sh := s.lock(group)
	for name := range sh.groups[group] {
		if strings.HasPrefix(name, prefix) {
			_ = s.put(sh, Key{group, name}, item{}) // a delete is never refused
		}
	}
	sh.mu.Unlock()
	s.watchers.wake(prefixChanged(group, prefix))
	return nil
}

func (s *memorySpace) ClearAll(context.Context) error {
	s.deleteMatching(func(item) bool { return true })
	s.watchers.wake(everyKeyChanged)
	return nil
}

func (s *memorySpace) Watch(_ context.Context, key Key, changed func()) (stop func(), err error) {
	return s.watchers.add(key, changed), nil
}

func (s *memorySpace) Len(context.Context) (int, error) { return int(s.keys.Load()), nil }

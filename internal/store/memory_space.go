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

// memorySpace spreads its groups over shards, so that callers do not wait for one another. Its times are counted from start.
type memorySpace struct {
	clock  func() time.Time
	start  time.Time
	seed   maphash.Seed
	bounds atomic.Pointer[Bounds]
	// swept is when a full space last looked for expired keys, in Unix nanoseconds.
	swept    atomic.Int64
	shards   [16]shard
	watchers watchers

	ledger  *ledger // guards total and holders
	total   usage
	holders shrinkingMap[*holder]
}

type shard struct {
	mu     sync.Mutex // guards all below
	groups shrinkingMap[*group]
	// usage is empty unless the space has group bounds.
	usage shrinkingMap[*groupUsage]
}

type item struct {
	value   []byte
	expires time.Duration
	// holder is nil for a key with no owner.
	holder *holder
}

const never time.Duration = math.MaxInt64

func (i *item) expired(now time.Duration) bool { return now >= i.expires }

func expiry(now, ttl time.Duration) time.Duration {
	if ttl == 0 || ttl > never-max(now, 0) {
		return never
	}
	return now + ttl
}

func (s *memorySpace) now() time.Duration { return s.clock().Sub(s.start) }

func (s *memorySpace) lock(group string) *shard {
	sh := &s.shards[maphash.String(s.seed, group)%uint64(len(s.shards))]
	sh.mu.Lock()
	return sh
}

// update is the one place where a key changes. Change gets the zero item for a missing key, and gives it to delete one.
// KeepGroup starts the group's idle time again.
func (s *memorySpace) update(key Key, keepGroup bool, change func(old item, now time.Duration) (item, error)) error {
	for {
		now := s.now() // before the lock, which every call of one session takes
		sh := s.lock(key.Group)
		bounds := s.bounds.Load()
		if bounds.GroupIdle > 0 {
			s.dropIfIdle(sh, key.Group, now)
		}
		var old item
		if stored := sh.groups.items[key.Group].find(key.Name); stored != nil && !stored.expired(now) {
			old = *stored
		}
		next, err := change(old, now)
		if err == nil {
			err = s.put(sh, key, next)
		}
		if errors.Is(err, ErrGroupFull) && s.dropExpiredFrom(sh, key.Group, now) {
			err = s.put(sh, key, next)
		}
		if bounds.GroupIdle > 0 && keepGroup {
			sh.keep(key.Group, expiry(now, bounds.GroupIdle))
		}
		sh.mu.Unlock()
		if !errors.Is(err, ErrFull) || errors.Is(err, ErrGroupFull) || usageOf(key, next.value).bytes > bounds.Bytes/2 || !s.makeRoom() {
			return err
		}
	}
}

// write is update for an operation that watchers hear of.
func (s *memorySpace) write(key Key, change func(old item, now time.Duration) (item, error)) error {
	err := s.update(key, true, change)
	s.watchers.wakeKey(key)
	return err
}

// put stores or deletes an item and keeps the counts. The shard is locked.
func (s *memorySpace) put(sh *shard, key Key, next item) (err error) {
	var old item
	stored := sh.groups.items[key.Group].find(key.Name)
	if stored != nil {
		old = *stored
	} else if next.value == nil {
		return nil
	}
	bounds, had, has := s.bounds.Load(), usageOf(key, old.value), usageOf(key, next.value)
	if bounds.limitsGroups() && sh.usage.items[key.Group].overfills(bounds, has.minus(had)) {
		return ErrGroupFull
	}
	if next.holder, err = s.account(old.holder, key.Owner, had, has); err != nil {
		return err
	}
	switch {
	case next.value == nil:
		s.remove(sh, key)
		next.expires = never
	case stored == nil:
		s.insert(sh, key, next)
	default:
		*stored = next
	}
	if bounds.limitsGroups() {
		sh.count(key.Group, has.minus(had), next.expires)
	}
	return nil
}

// makeRoom reports whether it freed anything.
func (s *memorySpace) makeRoom() bool {
	// A sweep reads every key, so a flood of refused writes must not start one each: the pause is many times its cost.
	pause := 100*time.Millisecond + time.Duration(s.used().keys)*10*time.Microsecond
	if now, last := s.clock().UnixNano(), s.swept.Load(); now-last > int64(pause) && s.swept.CompareAndSwap(last, now) && s.sweep() > 0 {
		return true
	}
	return s.bounds.Load().Evict && s.evict() > 0
}

// evict drops an eighth of the keys whose owners are past their shares. It reads every key, so if that frees
// little it drops an eighth of all.
func (s *memorySpace) evict() (dropped int) {
	seen, before := 0, s.used().memory
	everyEighth := func(*item) bool { seen++; return seen%8 == 1 }
	dropped = s.deleteMatching(func(i *item) bool { return !s.withinShare(i.holder) && everyEighth(i) })
	if before-s.used().memory <= before/64 {
		dropped += s.deleteMatching(everyEighth)
	}
	return dropped
}

func (s *memorySpace) sweep() int {
	now := s.now()
	return s.deleteMatching(func(i *item) bool { return i.expired(now) })
}

// deleteMatching also deletes the groups that have ended.
func (s *memorySpace) deleteMatching(matches func(*item) bool) (dropped int) {
	now := s.now()
	for i := range s.shards {
		sh := &s.shards[i]
		sh.mu.Lock()
		for group := range sh.groups.items {
			dropped += s.dropIfIdle(sh, group, now) + s.dropFrom(sh, group, matches)
		}
		sh.mu.Unlock()
	}
	return dropped
}

func (s *memorySpace) dropFrom(sh *shard, group string, matches func(*item) bool) (dropped int) {
	for name, it := range sh.groups.items[group].all() {
		if matches(it) && s.put(sh, Key{Group: group, Name: name}, item{}) == nil {
			dropped++
		}
	}
	return dropped
}

func (s *memorySpace) Get(_ context.Context, key Key) (value []byte, err error) {
	err = s.update(key.unowned(), false, func(old item, _ time.Duration) (item, error) {
		value = old.value
		return old, nil
	})
	return value, err
}

func (s *memorySpace) Touch(_ context.Context, key Key, ttl time.Duration) (value []byte, err error) {
	err = s.update(key.unowned(), true, func(old item, now time.Duration) (item, error) {
		value = old.value
		return item{value: value, expires: expiry(now, ttl)}, nil
	})
	return value, err
}

func (s *memorySpace) Set(_ context.Context, key Key, value []byte, ttl time.Duration) error {
	value = trimmed(value)
	return s.write(key, func(_ item, now time.Duration) (item, error) {
		return item{value: value, expires: expiry(now, ttl)}, nil
	})
}

var errDiffers = errors.New("the key has another value")

func (s *memorySpace) Swap(_ context.Context, key Key, want, value []byte, ttl time.Duration) (swapped bool, err error) {
	value = trimmed(value)
	err = s.write(key, func(old item, now time.Duration) (item, error) {
		if !bytes.Equal(old.value, want) {
			return old, errDiffers
		}
		return item{value: value, expires: expiry(now, ttl)}, nil
	})
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, err
}

func (s *memorySpace) Incr(_ context.Context, key Key, start int, ttl time.Duration) (n int, left time.Duration, err error) {
	err = s.write(key, func(old item, now time.Duration) (_ item, err error) {
		if old.value == nil {
			n, old.expires = start, expiry(now, ttl)
		} else {
			n, err = strconv.Atoi(string(old.value))
		}
		if err != nil || n == math.MaxInt {
			return old, ErrNotInteger
		}
		if old.expires != never {
			left = old.expires - now
		}
		n++
		return item{value: strconv.AppendInt(nil, int64(n), 10), expires: old.expires}, nil
	})
	return n, left, err
}

func (s *memorySpace) Delete(_ context.Context, key Key) error {
	return s.write(key, func(item, time.Duration) (item, error) { return item{}, nil })
}

func (s *memorySpace) List(_ context.Context, group, prefix string) ([]Entry, error) {
	var entries []Entry
	total := 0
	sh, now := s.lock(group), s.now()
	s.dropIfIdle(sh, group, now)
	for name, it := range sh.groups.items[group].all() {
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
	for name := range sh.groups.items[group].all() {
		if strings.HasPrefix(name, prefix) {
			_ = s.put(sh, Key{Group: group, Name: name}, item{}) // a delete is never refused
		}
	}
	sh.mu.Unlock()
	s.watchers.wake(prefixChanged(group, prefix))
	return nil
}

func (s *memorySpace) ClearAll(context.Context) error {
	s.deleteMatching(func(*item) bool { return true })
	s.watchers.wake(everyKeyChanged)
	return nil
}

func (s *memorySpace) Watch(_ context.Context, key Key, changed func()) (stop func(), err error) {
	return s.watchers.add(key, changed), nil
}

func (s *memorySpace) Len(context.Context) (int, error) { return int(s.used().keys), nil }

package store

import (
	"iter"
	"maps"
	"strings"
	"time"
)

// shrinkingMap gives back the memory of deleted keys, which a Go map never does. The zero value is empty.
type shrinkingMap[V any] struct {
	items map[string]V
	// peak is the most items that the map has had.
	peak int
}

// add keeps and gives a copy of the key, which could otherwise keep alive a whole request that it is a part of.
func (m *shrinkingMap[V]) add(key string, value V) string {
	if m.items == nil {
		m.items = map[string]V{}
	}
	key = strings.Clone(key)
	m.items[key] = value
	m.peak = max(m.peak, len(m.items))
	return key
}

// delete is safe in a loop over items that deletes only the key in hand.
func (m *shrinkingMap[V]) delete(key string) {
	delete(m.items, key)
	if m.peak > 8 && len(m.items) < m.peak/3 {
		smaller := make(map[string]V, len(m.items))
		maps.Copy(smaller, m.items)
		m.items, m.peak = smaller, len(smaller)
	}
}

// group has the keys of one group. Many groups, such as sessions, have only the key with no name, and so need no map.
// Its shard's lock guards it.
type group struct {
	unnamed item
	// named is nil while the group has no named key.
	named *shrinkingMap[*item]
}

// find gives a key's item, or nil. The group may be nil.
func (g *group) find(name string) *item {
	switch {
	case g == nil:
	case name == "" && g.unnamed.value != nil:
		return &g.unnamed
	case g.named != nil:
		return g.named.items[name]
	}
	return nil
}

// all gives the items by name. The group may be nil, and the loop may delete the item in hand.
func (g *group) all() iter.Seq2[string, *item] {
	return func(yield func(string, *item) bool) {
		if g == nil || g.unnamed.value != nil && !yield("", &g.unnamed) || g.named == nil {
			return
		}
		maps.All(g.named.items)(yield)
	}
}

// insert adds a key that is not there. The shard is locked.
func (s *memorySpace) insert(sh *shard, key Key, it item) {
	g := sh.groups.items[key.Group]
	if g == nil {
		g = &group{}
		sh.groups.add(key.Group, g)
	}
	if key.Name == "" {
		g.unnamed = it
		return
	}
	if g.named == nil {
		g.named = &shrinkingMap[*item]{}
		s.addOverhead(groupMemory + allocated(len(key.Group)))
	}
	g.named.add(key.Name, new(it))
}

// remove takes out a key that is there. The shard is locked.
func (s *memorySpace) remove(sh *shard, key Key) {
	g := sh.groups.items[key.Group]
	if key.Name == "" {
		g.unnamed = item{}
	} else {
		g.named.delete(key.Name)
	}
	if g.named != nil && len(g.named.items) == 0 {
		g.named = nil
		s.addOverhead(-groupMemory - allocated(len(key.Group)))
	}
	if g.named == nil && g.unnamed.value == nil {
		sh.groups.delete(key.Group)
	}
}

// groupUsage is what a group holds, in a space with group bounds.
type groupUsage struct {
	usage
	// firstExpiry is no later than any of its keys' expiries, so that a refused write need not read them.
	firstExpiry time.Duration
	// ends is when it will have been idle for too long.
	ends time.Duration
}

// overfills reports whether a write is too much for a group, which is nil if it has no keys.
func (u *groupUsage) overfills(b *Bounds, grown usage) bool {
	after := grown
	if u != nil {
		after = u.plus(grown)
	}
	return b.GroupKeys > 0 && grown.keys > 0 && after.keys > int64(b.GroupKeys) || b.GroupBytes > 0 && grown.bytes > 0 && after.bytes > b.GroupBytes
}

// count records a change to a group. The shard is locked.
func (sh *shard) count(group string, grown usage, expires time.Duration) {
	u := sh.usage.items[group]
	if u == nil {
		u = &groupUsage{firstExpiry: never, ends: never}
		sh.usage.add(group, u)
	}
	u.usage, u.firstExpiry = u.plus(grown), min(u.firstExpiry, expires)
	if u.keys == 0 {
		sh.usage.delete(group)
	}
}

// dropExpiredFrom reports whether it freed anything in a group. The shard is locked.
func (s *memorySpace) dropExpiredFrom(sh *shard, group string, now time.Duration) bool {
	u := sh.usage.items[group]
	if u == nil || now < u.firstExpiry {
		return false
	}
	dropped := s.dropFrom(sh, group, func(i *item) bool { return i.expired(now) })
	u.firstExpiry = never
	for _, it := range sh.groups.items[group].all() {
		u.firstExpiry = min(u.firstExpiry, it.expires)
	}
	return dropped > 0
}

// keep sets when a group ends, if it has any keys. The shard is locked.
func (sh *shard) keep(group string, until time.Duration) {
	if u := sh.usage.items[group]; u != nil {
		u.ends = until
	}
}

// dropIfIdle deletes a group that has ended, and counts its keys. The shard is locked.
func (s *memorySpace) dropIfIdle(sh *shard, group string, now time.Duration) int {
	if u := sh.usage.items[group]; u == nil || now < u.ends {
		return 0
	}
	return s.dropFrom(sh, group, func(*item) bool { return true })
}

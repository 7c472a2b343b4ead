package store

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"mcpproxy/internal/budget"
)

// What the structures of a memorySpace take on the heap, beside their text, when their maps have just grown.
// TestPoolsCountRealMemory holds them to that.
const (
	entryMemory  = 112
	groupMemory  = 480 // for a group with named keys
	holderMemory = 112
)

// allocated is about what Go's allocator takes for n bytes.
func allocated(n int) int64 {
	const largestClass, page = 32 << 10, 8 << 10
	if n > largestClass {
		return int64((n + page - 1) / page * page)
	}
	return int64((n + n/8 + 15) / 16 * 16)
}

// trimmed gives a value that takes no more memory than it is counted for.
func trimmed(value []byte) []byte {
	if int64(cap(value)) > allocated(len(value)) {
		return bytes.Clone(value)
	}
	return value
}

func usageOf(key Key, value []byte) usage {
	if value == nil {
		return usage{}
	}
	const bookkeeping = 128 // as in the other stores
	text := key.Name
	if text == "" {
		text = key.Group
	}
	return usage{1, int64(bookkeeping + len(key.Group) + len(key.Name) + len(value)), entryMemory + allocated(len(text)) + allocated(len(value))}
}

// holder is an owner, and what it has in one space.
type holder struct {
	name string
	usage
}

// ledger has the counts of all the spaces of one Memory, since spaces share pools.
type ledger struct {
	mu     sync.Mutex // guards byPool, and each space's total and holders
	byPool map[string][]*memorySpace
}

// setBounds also moves the space to the pool that they name.
func (s *memorySpace) setBounds(bounds Bounds) {
	l := s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := s.bounds.Swap(&bounds); old != nil {
		l.byPool[old.Pool.Name] = slices.DeleteFunc(l.byPool[old.Pool.Name], func(other *memorySpace) bool { return other == s })
	}
	l.byPool[bounds.Pool.Name] = append(l.byPool[bounds.Pool.Name], s)
}

// account counts a key's change from had to has, if the bounds allow it. From is who held it, and it gives who holds it now.
func (s *memorySpace) account(from *holder, owner string, had, has usage) (to *holder, _ error) {
	if from != nil && owner == "" {
		owner = from.name
	}
	if had == has && (owner == "" || from != nil && from.name == owner) {
		return from, nil
	}
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	var held usage
	if owner != "" {
		if held, to = has, s.holders.items[owner]; to != nil {
			held = held.plus(to.usage)
		}
		if to != nil && to == from {
			held = held.minus(had)
		}
	}
	bounds, grown := s.bounds.Load(), has.minus(had)
	if err := bounds.check(s.total, grown, held); err != nil {
		return nil, err
	}
	if err := s.checkPool(bounds, owner, grown.memory, held.memory); err != nil {
		return nil, errors.Join(err, ErrMemoryFull)
	}
	s.total = s.total.plus(grown)
	if to == nil && held.keys > 0 {
		to = &holder{}
		to.name = s.holders.add(owner, to)
		s.total.memory += holderMemory + allocated(len(owner))
	}
	if to != nil {
		to.usage = to.plus(has)
	}
	if from != nil {
		if from.usage = from.minus(had); from.keys == 0 {
			s.holders.delete(from.name)
			s.total.memory -= holderMemory + allocated(len(from.name))
		}
	}
	return to, nil
}

// checkPool is checkLimit for the space's part of its pool, and then for the pool. The ledger is locked.
func (s *memorySpace) checkPool(bounds *Bounds, owner string, grown, held int64) error {
	pool := bounds.Pool
	if pool.Name == "" || grown <= 0 {
		return nil
	}
	if bounds.Evict {
		owner, held = "", 0
	}
	if pool.SpaceBytes > 0 {
		if err := checkLimit(pool.SpaceBytes, s.total.memory, grown, held); err != nil {
			return err
		}
	}
	var total int64
	for _, member := range s.ledger.byPool[pool.Name] {
		total += member.total.memory
		if h := member.holders.items[owner]; h != nil && member != s {
			held += h.memory
		}
	}
	return checkLimit(pool.Bytes, total, grown, held)
}

// addOverhead counts memory that belongs to no one key.
func (s *memorySpace) addOverhead(memory int64) {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	s.total.memory += memory
}

func (s *memorySpace) used() usage {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	return s.total
}

// withinShare reports whether an owner, which may be nil, holds no more than it can count on.
func (s *memorySpace) withinShare(h *holder) bool {
	if h == nil {
		return false
	}
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	bounds := s.bounds.Load()
	return h.keys <= budget.Share(int64(bounds.Keys)) && h.bytes <= budget.Share(bounds.Bytes)
}

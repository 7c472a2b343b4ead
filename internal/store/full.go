package store

import (
	"errors"
	"fmt"

	"mcpproxy/internal/budget"
)

var (
	// ErrFull means that a write would take a space past its bounds. The other errors here are also ErrFull.
	ErrFull = errors.New("the store is full")
	// ErrGroupFull means that it would take a group past its bounds.
	ErrGroupFull = fmt.Errorf("%w for this group", ErrFull)
	// ErrOverShare means that the room that is left is kept for owners who hold less.
	ErrOverShare = fmt.Errorf("%w for this caller", ErrFull)
	// ErrMemoryFull means that the bound was the space's Pool. It may come together with ErrOverShare.
	ErrMemoryFull = fmt.Errorf("%w in memory", ErrFull)
)

// ExplainFull words an ErrFull for the caller, given what the space holds and the key of server.limits that bounds it, if any.
func ExplainFull(err error, what, limit string) string {
	switch inMemory := errors.Is(err, ErrMemoryFull); {
	case inMemory && limit != "":
		what += " (server.limits.memory; server.limits." + limit + " can raise it)"
	case inMemory:
		what += " (server.limits.memory)"
	case limit != "":
		what += " (server.limits." + limit + ")"
	}
	if errors.Is(err, ErrOverShare) {
		return "This would take the caller past its share of the little room that is left for " + what
	}
	return "The server has no more room for " + what
}

// usage is what some keys take. Bytes are counted as for Bounds.Bytes, and memory as for Pool.Bytes.
type usage struct{ keys, bytes, memory int64 }

func (u usage) plus(v usage) usage {
	return usage{u.keys + v.keys, u.bytes + v.bytes, u.memory + v.memory}
}

func (u usage) minus(v usage) usage { return u.plus(usage{-v.keys, -v.bytes, -v.memory}) }

// checkLimit judges a write that adds grown to a total, and leaves its owner with held, which is zero if it has no owner.
func checkLimit(limit, total, grown, held int64) error {
	switch {
	case grown <= 0:
	case total+grown > limit:
		return ErrFull
	case total+grown > budget.Ceiling(limit, held):
		return ErrOverShare
	}
	return nil
}

// check is checkLimit for a space's keys and bytes. redis_space.lua does the same.
func (b *Bounds) check(total, grown, held usage) error {
	if b.Evict {
		held = usage{} // shares decide what is evicted instead
	}
	if err := checkLimit(int64(b.Keys), total.keys, grown.keys, held.keys); err != nil {
		return err
	}
	return checkLimit(b.Bytes, total.bytes, grown.bytes, held.bytes)
}

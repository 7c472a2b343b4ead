package store

import (
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

// recount gives what a space's keys take, in all and by owner.
func (s *memorySpace) recount() (total usage, byOwner map[string]usage) {
	byOwner = map[string]usage{}
	for i := range s.shards {
		for group, g := range s.shards[i].groups.items {
			if g.named != nil {
				total.memory += groupMemory + allocated(len(group))
			}
			for name, it := range g.all() {
				used := usageOf(Key{Group: group, Name: name}, it.value)
				total = total.plus(used)
				if it.holder != nil {
					byOwner[it.holder.name] = byOwner[it.holder.name].plus(used)
				}
			}
		}
	}
	for owner := range byOwner {
		total.memory += holderMemory + allocated(len(owner))
	}
	return total, byOwner
}

func TestMemoryCountsDoNotDrift(t *testing.T) {
	for name, bounds := range map[string]Bounds{
		"refusing":    {Keys: 24, Bytes: 6000},
		"evicting":    {Keys: 24, Bytes: 6000, Evict: true},
		"in a pool":   {Keys: 100, Bytes: 1 << 20, Pool: Pool{Name: "p", Bytes: 8000}},
		"idle groups": {Keys: 24, Bytes: 6000, GroupKeys: 4, GroupIdle: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, now, rng := t.Context(), time.Now(), rand.New(rand.NewPCG(1, 2))
			// It is made without a Memory, whose sweeps would read the clock on another goroutine.
			s := &memorySpace{clock: func() time.Time { return now }, start: now, seed: maphash.MakeSeed(), ledger: &ledger{byPool: map[string][]*memorySpace{}}}
			s.setBounds(bounds)
			word := func(n int) string { return strconv.Itoa(rng.IntN(n))[:min(rng.IntN(6), 1)] }
			for step := range 5000 {
				key, value, ttl := Key{word(8), word(8), word(3)}, make([]byte, 1+rng.IntN(200)), time.Duration(rng.IntN(4))*20*time.Second
				// Refusals are part of the test.
				switch rng.IntN(12) {
				case 0:
					_, _ = s.Touch(ctx, key, ttl)
				case 1:
					_, _ = s.Swap(ctx, key, nil, value, ttl)
				case 2:
					_, _, _ = s.Incr(ctx, key, 8, ttl)
				case 3:
					_ = s.Delete(ctx, key)
				case 4:
					_ = s.ClearPrefix(ctx, key.Group, key.Name)
				case 5:
					now = now.Add(5 * time.Second)
				default:
					_ = s.Set(ctx, key, value, ttl)
				}
				counted := map[string]usage{}
				for owner, h := range s.holders.items {
					counted[owner] = h.usage
				}
				if total, byOwner := s.recount(); total != s.total || !maps.Equal(byOwner, counted) {
					t.Fatalf("step %d: the keys take %v, by owner %v; counted %v, by owner %v", step, total, byOwner, s.total, counted)
				}
			}
		})
	}
}

package store_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/store"
	"mcpproxy/internal/store/redistest"
)

// ownedBy gives an owner's nth key, in a group that all owners write to.
func ownedBy(owner string, n int) store.Key {
	return store.Key{Group: "shared", Name: owner + strconv.Itoa(n), Owner: owner}
}

// fill writes an owner's keys until one is refused with this very error, and counts them.
func (x contractCase) fill(owner string, size int, refusal error) (n int) {
	x.Helper()
	for ; ; n++ {
		if err := x.Set(x.Context(), ownedBy(owner, n), make([]byte, size), 0); err != nil {
			x.is(err, refusal)
			x.gave(errors.Is(err, store.ErrOverShare), nil, strconv.FormatBool(errors.Is(refusal, store.ErrOverShare)))
			return n
		}
	}
}

func sharesOfKeys(x contractCase) {
	x = x.in("owned", store.Bounds{Keys: 256, Bytes: 1 << 20})
	x.gave(x.fill("greedy", 1, store.ErrOverShare), nil, "224")
	_, _, err := x.Incr(x.Context(), ownedBy("greedy", 999), 0, 0)
	x.is(err, store.ErrOverShare)
	x.set(ownedBy("greedy", 0), "a key that it has still takes a value", 0)
	x.holds(store.Key{Group: "shared", Name: "greedy0"}, "a key that it has still takes a value")
	x.gave(x.fill("modest", 1, store.ErrOverShare), nil, "2")

	// A key counts against whoever wrote it last, and not against one who read it or failed to swap it.
	taken := ownedBy("modest", 0)
	taken.Owner = "greedy"
	_, err = x.Touch(x.Context(), taken, 0)
	x.is(err, nil)
	_, err = x.Swap(x.Context(), taken, nil, []byte("1"), 0)
	x.is(err, nil)
	x.set(store.Key{Group: taken.Group, Name: taken.Name}, "a writer with no name leaves the owner", 0)
	x.is(x.Set(x.Context(), ownedBy("modest", 2), []byte("1"), 0), store.ErrOverShare)
	x.set(taken, "1", 0)
	x.set(ownedBy("modest", 2), "1", ttl)

	x.is(x.Delete(x.Context(), store.Key{Group: "shared", Name: "modest1"}), nil)
	x.set(ownedBy("modest", 3), "a deleted key is given back", 0)
	x.pass(ttl)
	x.set(ownedBy("modest", 4), "and so is an expired one", 0)
	x.gave(x.fill("", 1, store.ErrFull), nil, "29")
	x.is(x.ClearAll(x.Context()), nil)
	x.gave(x.fill("", 1, store.ErrFull), nil, "256")
}

func sharesOfBytes(x contractCase) {
	x = x.in("owned", store.Bounds{Keys: 1 << 20, Bytes: 1 << 20})
	x.gave(x.fill("greedy", 100_000, store.ErrOverShare), nil, "9")
	x.set(ownedBy("greedy", 9), strings.Repeat("x", 15_000), 0)
	x.set(ownedBy("modest", 0), strings.Repeat("x", 7000), 0)
	x.set(ownedBy("modest", 0), strings.Repeat("x", 8000), 0)
	x.is(x.Set(x.Context(), ownedBy("modest", 0), make([]byte, 8200), 0), store.ErrOverShare)
	x.is(x.Set(x.Context(), ownedBy("greedy", 0), make([]byte, 100_001), 0), store.ErrOverShare)
	x.set(ownedBy("greedy", 0), "less is always taken", 0)
	x.set(ownedBy("modest", 0), strings.Repeat("x", 50_000), 0)
}

func evictionByShare(x contractCase) {
	x = x.in("cache", store.Bounds{Keys: 128, Bytes: 1 << 20, Evict: true})
	x.set(ownedBy("modest", 0), "kept", time.Minute)
	for n := range 1000 {
		x.set(ownedBy("greedy", n), "1", time.Hour)
	}
	x.holds(ownedBy("modest", 0), "kept")
	x.holds(ownedBy("greedy", 999), "1")
}

const oldPrefix = "mcpproxy:1:{s:old}:"

// firstRelease runs operations as a replica of the first release does, on the space "old" of the server "s".
func firstRelease(t *testing.T, server *redistest.Server) func(operation string, args ...any) []string {
	script, err := os.ReadFile("testdata/first_release.lua")
	must(t, err)
	hash, err := server.Client.ScriptLoad(t.Context(), string(script)).Result()
	must(t, err)
	return func(operation string, args ...any) []string {
		t.Helper()
		reply, err := server.Client.EvalSha(t.Context(), hash, []string{oldPrefix + "values", oldPrefix + "names", oldPrefix + "expiries"},
			append([]any{operation, 1_000_000, 256 << 20, false}, args...)...).StringSlice()
		must(t, err)
		return reply
	}
}

func TestRedisOpensTheFirstReleasesData(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	old := firstRelease(t, server)
	for n := range 14 {
		old("set", "6:sharedgreedy"+strconv.Itoa(n), "old", 0)
	}
	x := redisCase(t, addressOf(server), "s").in("old", store.Bounds{Keys: 16, Bytes: 1 << 20})
	for n := range 14 {
		x.holds(ownedBy("greedy", n), "old")
	}
	// An old key counts against nobody until it is written again.
	x.set(ownedBy("greedy", 0), "new", 0)
	x.is(x.Delete(t.Context(), ownedBy("greedy", 1)), nil)
	x.set(ownedBy("greedy", 14), "new", 0)
	x.is(x.Set(t.Context(), ownedBy("greedy", 15), []byte("new"), 0), store.ErrOverShare)
	x.set(ownedBy("modest", 0), "new", 0)

	// A replica of that release reads and changes the new keys, and no count is left behind.
	x.gave(old("get", "6:sharedmodest0"), nil, "[ok new]")
	old("set", "6:sharedmodest0", "a longer value", 0)
	old("delete", "6:sharedgreedy14")
	old("delete", "6:sharedgreedy2")
	x.set(ownedBy("greedy", 14), "again", 0)
	x.set(a, "1", 0)
	x.is(x.Clear(t.Context(), "shared"), nil)
	x.gave(server.Client.HGetAll(t.Context(), oldPrefix+"values").Val(), nil, "map[1:ga:1 bytes:133]")
	x.gave(server.Client.Exists(t.Context(), oldPrefix+"owners").Val(), nil, "0")
}

func TestRedisCorrectsWhatTheFirstReleaseDidNotCount(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	old, x := firstRelease(t, server), redisCase(t, addressOf(server), "s").in("old", store.Bounds{Keys: 2000, Bytes: 1 << 20})
	const keys = 1200 // more than one step of a sweep reads
	for n := range keys {
		x.set(ownedBy("ci", n), "1", 0)
	}
	old("set", "6:sharedci0", "longer", 0)
	for n := 1; n < keys; n++ {
		old("delete", "6:sharedci"+strconv.Itoa(n))
	}
	x.gave(x.fill("", 1, store.ErrFull), nil, "1999")
	x.is(x.Delete(t.Context(), ownedBy("", 0)), nil)
	redistest.Await(t, "the counts to be corrected", func() bool {
		x.is(store.Sweep(t.Context(), x.Space), nil)
		return fmt.Sprint(server.Client.HGetAll(t.Context(), oldPrefix+"owners").Val()) == "map[6:sharedci0:145 ci bytes:ci:145 keys:ci:1]"
	})
	x.set(ownedBy("ci", keys), "within its share again", 0)

	old("clear_all")
	x.is(store.Sweep(t.Context(), x.Space), nil)
	x.gave(server.Client.DBSize(t.Context()).Val(), nil, "0")
}

func TestRedisShrinksACacheOverManyWrites(t *testing.T) {
	t.Parallel()
	x := redisCase(t, addressOf(redistest.Start(t)), "s").in("cache", store.Bounds{Keys: 2000, Bytes: 1 << 20, Evict: true})
	for n := range 2000 {
		x.set(ownedBy("ci", n), "1", time.Hour)
	}
	// One large value takes the place of as many as it must.
	x = x.in("cache", store.Bounds{Keys: 2000, Bytes: 290_000, Evict: true})
	x.set(a, strings.Repeat("x", 100_000), 2*time.Hour)
	x.is(x.Delete(t.Context(), a), nil)

	x = x.in("cache", store.Bounds{Keys: 10, Bytes: 1 << 20, Evict: true})
	x.is(x.Set(t.Context(), b, []byte("1"), time.Hour), store.ErrFull)
	x.is(x.Set(t.Context(), b, []byte("1"), time.Hour), store.ErrFull)
	x.set(b, "1", time.Hour)
}

func memoryCase(t *testing.T) contractCase {
	memory := store.NewMemory(time.Now)
	t.Cleanup(func() { must(t, memory.Close()) })
	return contractCase{T: t, subject: subject{Store: memory}}
}

func TestSpacesShareAPool(t *testing.T) {
	x, bounds := memoryCase(t), huge
	bounds.Pool = store.Pool{Name: "p", Bytes: 1 << 20}
	one, two := x.in("one", bounds), x.in("two", bounds)
	x.gave(one.fill("greedy", 1000, store.ErrOverShare), nil, "725")
	x.gave(two.fill("greedy", 1000, store.ErrOverShare), nil, "0")
	x.gave(two.fill("modest", 1000, store.ErrOverShare), nil, "6")
	x.gave(two.fill("", 1000, store.ErrMemoryFull), nil, "97")
	x.is(one.ClearAll(t.Context()), nil)
	x.is(two.ClearAll(t.Context()), nil)
	x.gave(two.fill("", 1000, store.ErrMemoryFull), nil, "829")

	x.in("two", huge) // which takes it out of the pool
	bounds.Pool.SpaceBytes = 1 << 19
	x.gave(x.in("one", bounds).fill("", 1000, store.ErrMemoryFull), nil, "414")
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestPoolsCountRealMemory(t *testing.T) {
	const pool = 8 << 20
	for name, key := range map[string]func(n string) store.Key{
		"one group":     func(n string) store.Key { return store.Key{Group: "g", Name: n} },
		"unnamed keys":  func(n string) store.Key { return store.Key{Group: n} },
		"small groups":  func(n string) store.Key { return store.Key{Group: n, Name: "a"} },
		"many owners":   func(n string) store.Key { return store.Key{Group: n, Owner: n} },
		"parts of text": func(n string) store.Key { return store.Key{Name: (n + strings.Repeat("x", 500))[:10]} },
	} {
		t.Run(name, func(t *testing.T) {
			bounds := huge
			bounds.Pool = store.Pool{Name: "p", Bytes: pool}
			x, before := memoryCase(t).in("test", bounds), heapBytes()
			n := 0
			for x.Set(t.Context(), key(strconv.Itoa(1e8+n)), make([]byte, 20, 500), 0) == nil {
				n++
			}
			if used := heapBytes() - before; used > pool || used < pool/2 {
				t.Errorf("%d keys take %d bytes in a pool of %d", n, used, pool)
			}
			for ; n > 0; n-- {
				x.is(x.Delete(t.Context(), key(strconv.Itoa(1e8+n))), nil)
			}
			if used := heapBytes() - before; used > pool/50 {
				t.Errorf("one key takes %d bytes", used)
			}
			x.counts("1")
		})
	}
}

package store_test

import (
	"fmt"
	"sync/atomic"
	"time"

	"mcpproxy/internal/store"
)

func clearPrefix(x contractCase) {
	inside := store.Key{Group: "g", Name: "ab"}
	for _, key := range []store.Key{a, b, c, inside} {
		x.set(key, "1", 0)
	}
	var woken atomic.Bool
	stop, err := x.Watch(x.Context(), inside, func() { woken.Store(true) })
	x.is(err, nil)
	defer stop()
	x.is(x.ClearPrefix(x.Context(), "g", "a"), nil)
	x.lists("g", "", "[{b 1}]")
	x.holds(c, "1")
	for deadline := time.Now().Add(time.Minute); !woken.Load(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			x.Fatal("the watcher of a cleared key was not woken")
		}
	}
}

func idleGroups(x contractCase) {
	x.Space = x.Store.Space("idle", store.Bounds{Keys: 604, Bytes: 1 << 20, GroupKeys: 1000, GroupIdle: ttl})
	written, unused := store.Key{Group: "i", Name: "a"}, store.Key{Group: "j", Name: "a"}
	for i := range 600 { // more than Redis drops in one step
		x.set(store.Key{Group: unused.Group, Name: fmt.Sprint(i)}, "1", 0)
	}
	for _, key := range []store.Key{a, b, c, written} {
		x.set(key, "1", 0)
	}
	x.pass(ttl * 6 / 10)
	_, err := x.Touch(x.Context(), store.Key{Group: "g", Name: "missing"}, 0)
	x.is(err, nil)
	x.set(written, "2", 0)
	x.holds(c, "1") // reading is no use
	x.lists("h", "", "[{a 1}]")
	x.pass(ttl * 6 / 10)
	x.lists("g", "", "[{a 1} {b 1}]")
	x.holds(written, "2")
	x.lists("h", "", "[]")
	// A group that has ended gives up its room, and does not come back with a new key.
	x.set(store.Key{Group: "k", Name: "a"}, "1", 0)
	x.set(store.Key{Group: "k", Name: "b"}, "1", 0)
	x.set(unused, "1", 0)
	x.lists("j", "", "[{a 1}]")
	x.counts("6")
}

package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/internal/store"
)

// subject is an empty store under test.
type subject struct {
	store.Store
	// pass lets time go by, as the store sees it.
	pass func(time.Duration)
}

// contractCase is one clause of the contract, with a roomy space to try it on.
type contractCase struct {
	*testing.T
	subject
	store.Space
}

// ttl is short enough for a store on the real clock to wait out.
const ttl = 2 * time.Second

var (
	roomy   = store.Bounds{Keys: 1000, Bytes: 1 << 20, Durable: true}
	a, b, c = store.Key{Group: "g", Name: "a"}, store.Key{Group: "g", Name: "b"}, store.Key{Group: "h", Name: "a"}
)

// testContract holds a store to what the interfaces promise. Each implementation has one test that calls it.
func testContract(t *testing.T, open func(*testing.T) subject) {
	for name, clause := range map[string]func(contractCase){
		"keys": keys, "groups": groups, "expiry": expiry, "swap": swap, "incr": incr,
		"atomicity": atomicity, "bounds": bounds, "eviction": eviction, "topics": topics, "watches": watches,
		"group keys": groupKeys, "group bytes": groupBytes, "clear a prefix": clearPrefix, "idle groups": idleGroups,
		"shares of keys": sharesOfKeys, "shares of bytes": sharesOfBytes, "eviction by share": evictionByShare,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			x := contractCase{t, s, s.Space("test", roomy)}
			t.Cleanup(func() { x.is(s.Close(), nil) })
			clause(x)
		})
	}
}

func (x contractCase) in(name string, limits store.Bounds) contractCase {
	limits.Durable = limits.GroupKeys == 0 && limits.GroupBytes == 0 && !limits.Evict
	return contractCase{x.T, x.subject, x.Store.Space(name, limits)}
}

func (x contractCase) is(err, want error) {
	x.Helper()
	if !errors.Is(err, want) {
		x.Errorf("got error %v, want %v", err, want)
	}
}

// gave checks a result as it prints, with its error.
func (x contractCase) gave(got any, err error, want string) {
	x.Helper()
	if text := fmt.Sprint(got); err != nil || text != want {
		x.Errorf("got %q and error %v, want %q", text, err, want)
	}
}

func (x contractCase) set(key store.Key, value string, life time.Duration) {
	x.Helper()
	x.is(x.Set(x.Context(), key, []byte(value), life), nil)
}

// holds checks a key's value, where "" means that there is none.
func (x contractCase) holds(key store.Key, want string) {
	x.Helper()
	value, err := x.Get(x.Context(), key)
	x.gave(string(value), err, want)
	if want == "" && value != nil {
		x.Errorf("the missing key %v is not nil", key)
	}
}

func (x contractCase) lists(group, prefix, want string) {
	x.Helper()
	entries, err := x.List(x.Context(), group, prefix)
	x.gave(fmt.Sprintf("%s", entries), err, want)
}

func (x contractCase) counts(want string) {
	x.Helper()
	n, err := x.Len(x.Context())
	x.gave(n, err, want)
}

func keys(x contractCase) {
	x.holds(a, "")
	x.set(a, "1", 0)
	x.set(a, "\x00\xff", 0)
	x.in("test", roomy).holds(a, "\x00\xff")
	x.in("other", roomy).holds(a, "")
	x.holds(c, "")
	for _, joint := range []string{"", ":", "/", "\x00"} {
		x.set(store.Key{Group: "x" + joint + "y", Name: "z"}, "1", 0)
		x.holds(store.Key{Group: "x", Name: "y" + joint + "z"}, "")
	}
	x.is(x.Delete(x.Context(), a), nil)
	x.is(x.Delete(x.Context(), a), nil)
	x.holds(a, "")
	x.counts("4")
}

func groups(x contractCase) {
	other := x.in("other", roomy)
	other.set(a, "0", 0)
	for _, key := range []store.Key{b, {Group: "g", Name: "a*"}, a, c} {
		x.set(key, "1", 0)
	}
	x.lists("g", "", "[{a 1} {a* 1} {b 1}]")
	x.lists("g", "a*", "[{a* 1}]")
	x.is(x.Clear(x.Context(), "g"), nil)
	x.lists("g", "", "[]")
	x.holds(c, "1")
	x.is(x.ClearAll(x.Context()), nil)
	x.counts("0")
	other.holds(a, "0")
}

func expiry(x contractCase) {
	x.set(a, "1", ttl)
	x.set(b, "2", ttl)
	x.set(c, "3", ttl)
	x.set(c, "3", 0)
	value, err := x.Touch(x.Context(), b, time.Hour)
	x.gave(string(value), err, "2")
	x.holds(a, "1")
	x.pass(ttl)
	x.lists("g", "", "[{b 2}]")
	value, err = x.Touch(x.Context(), a, time.Hour)
	x.gave(string(value), err, "")
	x.holds(a, "")
	x.holds(c, "3")
}

func swap(x contractCase) {
	for _, step := range []struct {
		old            []byte
		value, swapped string
	}{{[]byte("1"), "x", "false"}, {nil, "1", "true"}, {nil, "x", "false"}, {[]byte("9"), "x", "false"}, {[]byte("1"), "2", "true"}} {
		swapped, err := x.Swap(x.Context(), a, step.old, []byte(step.value), ttl)
		x.gave(swapped, err, step.swapped)
	}
	x.holds(a, "2")
	x.pass(ttl)
	x.holds(a, "")
}

func incr(x contractCase) {
	n, _, err := x.Incr(x.Context(), a, 10, ttl)
	x.gave(n, err, "11")
	n, left, err := x.Incr(x.Context(), a, 10, time.Hour)
	x.gave(n, err, "12")
	if left <= 0 || left > ttl {
		x.Errorf("%s is left of a ttl of %s", left, ttl)
	}
	x.pass(ttl)
	n, left, err = x.Incr(x.Context(), a, 0, 0)
	x.gave([]any{n, left}, err, "[1 0s]")
	for _, value := range []string{"text", "1.5", strconv.Itoa(math.MaxInt)} {
		x.set(b, value, 0)
		_, _, err = x.Incr(x.Context(), b, 0, 0)
		x.is(err, store.ErrNotInteger)
		x.holds(b, value)
	}
}

func atomicity(x contractCase) {
	var writers sync.WaitGroup
	var winners atomic.Int64
	for range 8 {
		writers.Go(func() {
			for i := range 50 {
				_, _, err := x.Incr(x.Context(), a, 0, 0)
				x.is(err, nil)
				won, err := x.Swap(x.Context(), store.Key{Group: strconv.Itoa(i)}, nil, []byte("1"), 0)
				x.is(err, nil)
				if won {
					winners.Add(1)
				}
			}
		})
	}
	writers.Wait()
	x.holds(a, "400")
	x.gave(winners.Load(), nil, "50")
}

func bounds(x contractCase) {
	x = x.in("small", store.Bounds{Keys: 2, Bytes: 1000})
	x.set(a, "1", 0)
	x.set(b, "2", ttl)
	x.is(x.Set(x.Context(), c, []byte("3"), 0), store.ErrFull)
	x.is(x.Set(x.Context(), a, make([]byte, 1001), 0), store.ErrFull)
	x.holds(a, "1")
	x.set(a, "a full space still takes a new value", 0)
	x.pass(ttl)
	x.set(c, "an expired key makes room", 0)
	x = x.in("small", store.Bounds{Keys: 3, Bytes: 1000})
	x.set(b, "and so do new bounds", 0)
	x.counts("3")
}

func groupKeys(x contractCase) {
	limits, third := store.Bounds{Keys: 4, Bytes: 1 << 20, GroupKeys: 2, Evict: true}, store.Key{Group: "g", Name: "c"}
	x = x.in("grouped", limits)
	x.set(a, "1", 0)
	x.set(b, "2", time.Hour)
	x.is(x.Set(x.Context(), third, []byte("3"), 0), store.ErrGroupFull)
	_, err := x.Swap(x.Context(), third, nil, []byte("3"), 0)
	x.is(err, store.ErrGroupFull)
	_, _, err = x.Incr(x.Context(), third, 0, 0)
	x.is(err, store.ErrGroupFull)
	x.is(err, store.ErrFull)
	x.lists("g", "", "[{a 1} {b 2}]")
	x.set(c, "another group has room", 0)
	x.set(a, "a full group still takes a new value", 0)

	value, err := x.Touch(x.Context(), b, ttl)
	x.gave(string(value), err, "2")
	x.pass(ttl)
	x.set(third, "an expired key makes room", 0)
	x.is(x.Delete(x.Context(), a), nil)
	x.set(b, "and so does a deleted one", 0)
	x.is(x.Set(x.Context(), a, []byte("1"), 0), store.ErrGroupFull)

	limits.Keys, limits.Evict = 3, false
	x = x.in("grouped", limits)
	if err := x.Set(x.Context(), store.Key{Group: "new"}, []byte("1"), 0); !errors.Is(err, store.ErrFull) || errors.Is(err, store.ErrGroupFull) {
		x.Errorf("a full space gave error %v", err)
	}
}

func groupBytes(x contractCase) {
	x = x.in("grouped", store.Bounds{Keys: 100, Bytes: 1 << 20, GroupBytes: 3000})
	fill := func() {
		x.Helper()
		x.set(a, strings.Repeat("a", 1300), 0)
		x.set(b, strings.Repeat("b", 1300), ttl)
		x.is(x.Set(x.Context(), a, make([]byte, 1500), 0), store.ErrGroupFull)
	}
	x.is(x.Set(x.Context(), a, make([]byte, 3000), 0), store.ErrGroupFull)
	fill()
	x.set(c, strings.Repeat("c", 2800), 0)
	x.is(x.Clear(x.Context(), "g"), nil)
	fill()
	x.is(x.ClearAll(x.Context()), nil)
	fill()
	x.pass(ttl)
	x.set(a, strings.Repeat("a", 2800), 0)

	// Under lower bounds, a write that does not grow still succeeds.
	x = x.in("grouped", store.Bounds{Keys: 100, Bytes: 1 << 20, GroupBytes: 1000})
	x.set(a, strings.Repeat("A", 2800), 0)
	x.set(a, "1", 0)
	x.set(b, "2", 0)
}

func largeValues(x contractCase) {
	x = x.in("large", store.Bounds{Keys: 10, Bytes: 256 << 20, GroupBytes: 17 << 20})
	large := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large) // it can't fail
	x.is(x.Set(x.Context(), a, large, 0), nil)
	got, err := x.Get(x.Context(), a)
	x.gave(bytes.Equal(got, large), err, "true")
	x.is(x.Set(x.Context(), b, large, 0), store.ErrGroupFull)
	swapped, err := x.Swap(x.Context(), a, large, []byte{0}, 0)
	x.gave(swapped, err, "true")
	x.holds(a, "\x00")
}

func eviction(x contractCase) {
	x = x.in("cache", store.Bounds{Keys: 10, Bytes: 1000, Evict: true})
	for i := range 100 {
		key := store.Key{Group: strconv.Itoa(i)}
		x.set(key, "v", 0)
		x.holds(key, "v")
	}
	x.is(x.Set(x.Context(), a, make([]byte, 1001), 0), store.ErrFull)
	if n, err := x.Len(x.Context()); err != nil || n < 1 || n > 10 {
		x.Errorf("the space has %d keys, error %v", n, err)
	}
}

func topics(x contractCase) {
	first, second := make(chan string, 8), make(chan string, 8)
	stop := x.Subscribe("t", func(m []byte) { first <- string(m) })
	defer x.Subscribe("t", func(m []byte) { second <- string(m) })()
	hears := func(heard chan string, want string) {
		select {
		case got := <-heard:
			x.gave(got, nil, want)
		case <-time.After(time.Minute):
			x.Fatalf("%q never came", want)
		}
	}
	x.is(x.Publish(x.Context(), "other", []byte("0")), nil)
	x.is(x.Publish(x.Context(), "t", []byte("1")), nil)
	hears(first, "1")
	hears(second, "1")
	stop()
	x.is(x.Publish(x.Context(), "t", []byte("2")), nil)
	hears(second, "2")
	x.gave(len(first), nil, "0")
}

func longLists(x contractCase) {
	x = x.in("long", store.Bounds{Keys: 2 * store.MaxListed, Bytes: 4 * store.MaxListedBytes})
	for i := range store.MaxListed {
		x.set(store.Key{Group: "g", Name: fmt.Sprint("n", i)}, "1", 0)
	}
	x.set(a, "1", 0)
	entries, err := x.List(x.Context(), "g", "n")
	x.gave(len(entries), err, strconv.Itoa(store.MaxListed))
	_, err = x.List(x.Context(), "g", "")
	x.is(err, store.ErrTooMany)

	for i := range 17 {
		x.is(x.Set(x.Context(), store.Key{Group: "h", Name: strconv.Itoa(i)}, make([]byte, store.MaxListedBytes/16), 0), nil)
	}
	_, err = x.List(x.Context(), "h", "")
	x.is(err, store.ErrTooMany)
}

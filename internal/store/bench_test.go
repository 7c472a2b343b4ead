package store_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/internal/store"
	"mcpproxy/internal/store/redistest"
)

var huge = store.Bounds{Keys: 1_000_000, Bytes: 1 << 30, Durable: true}

// BenchmarkSQLiteWrites gives the acknowledged writes a second, of 100 bytes each over 100,000 keys.
func BenchmarkSQLiteWrites(b *testing.B) {
	for name, load := range map[string]struct{ callers, watches int }{"callers=1": {1, 0}, "callers=32": {32, 0}, "callers=32,watches=10000": {32, 10_000}} {
		b.Run(name, func(b *testing.B) {
			space, value := openSQLite(b, newPath(b), store.SQLiteOptions{}).Space("test", huge), make([]byte, 100)
			for i := range load.watches {
				_, err := space.Watch(b.Context(), store.Key{Name: strconv.Itoa(i)}, func() {})
				must(b, err)
			}
			var next atomic.Int64
			var callers sync.WaitGroup
			b.ResetTimer()
			for range load.callers {
				callers.Go(func() {
					for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
						if err := space.Set(b.Context(), store.Key{Group: "g", Name: strconv.FormatInt(i*7919%100_000, 10)}, value, 0); err != nil {
							b.Error(err)
						}
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
		})
	}
}

// BenchmarkSet gives the time of one caller's write, over 100 groups of 100 keys, without an owner and with one.
func BenchmarkSet(b *testing.B) {
	for name, open := range map[string]func(*testing.B) store.Store{
		"memory": func(*testing.B) store.Store { return store.NewMemory(time.Now) },
		"sqlite": func(b *testing.B) store.Store { return openSQLite(b, newPath(b), store.SQLiteOptions{}) },
		"redis":  func(b *testing.B) store.Store { return openRedis(addressOf(redistest.Start(b)), "s") },
	} {
		for kind, owner := range map[string]string{"anonymous": "", "owned": "ci"} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				s, value := open(b), make([]byte, 200)
				space := s.Space("test", huge)
				for i := 0; b.Loop(); i++ {
					key := store.Key{Group: strconv.Itoa(i % 100), Name: strconv.Itoa(i / 100 % 100), Owner: owner}
					// The size changes with each write to a key, so that the counts do too.
					if err := space.Set(b.Context(), key, value[:100+i%97:100+i%97], 0); err != nil {
						b.Fatal(err)
					}
				}
				must(b, s.Close())
			})
		}
	}
}

// BenchmarkWake gives the time from the start of a write until a watcher has read its value. But for memory, the two
// have stores of their own, as two processes do.
func BenchmarkWake(b *testing.B) {
	for name, open := range map[string]func(*testing.B) (store.Store, store.Store){
		"memory": func(*testing.B) (store.Store, store.Store) { m := store.NewMemory(time.Now); return m, m },
		"sqlite": func(b *testing.B) (store.Store, store.Store) {
			path := newPath(b)
			return openSQLite(b, path, store.SQLiteOptions{}), openSQLite(b, path, store.SQLiteOptions{})
		},
		"redis": func(b *testing.B) (store.Store, store.Store) {
			address := addressOf(redistest.Start(b))
			return openRedis(address, "s"), openRedis(address, "s")
		},
	} {
		b.Run(name, func(b *testing.B) {
			one, two := open(b)
			writer, watcher, changed := one.Space("test", huge), two.Space("test", huge), make(chan struct{}, 16)
			_, err := watcher.Watch(b.Context(), a, func() { changed <- struct{}{} })
			must(b, err)
			for i := 0; b.Loop(); i++ {
				want := strconv.Itoa(i)
				must(b, writer.Set(b.Context(), a, []byte(want), 0))
				for got := []byte(nil); string(got) != want; {
					<-changed
					got, err = watcher.Get(b.Context(), a)
					must(b, err)
				}
			}
			must(b, one.Close())
			must(b, two.Close())
		})
	}
}

package store_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/store"
	"mcpproxy/internal/store/redistest"
)

func openRedis(opts store.RedisOptions, name string) subject {
	opts.Name, opts.Logger = name, zap.NewNop()
	return subject{store.NewRedis(opts), time.Sleep}
}

// redisCase is one replica of the server with this name.
func redisCase(t *testing.T, opts store.RedisOptions, name string) contractCase {
	s := openRedis(opts, name)
	x := contractCase{t, s, s.Space("test", roomy)}
	t.Cleanup(func() { x.is(s.Close(), nil) })
	return x
}

func addressOf(s *redistest.Server) store.RedisOptions {
	return store.RedisOptions{Addrs: []string{s.Addr}}
}

func TestRedis(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) store.RedisOptions{
		"plain": func(t *testing.T) store.RedisOptions {
			return store.RedisOptions{Addrs: []string{redistest.Start(t, "requirepass open").Addr}, Password: "open", DB: 3}
		},
		"tls": func(t *testing.T) store.RedisOptions {
			addr, file := redistest.StartTLS(t)
			pair, err := tls.LoadX509KeyPair(file, file)
			if err != nil {
				t.Fatal(err)
			}
			roots := x509.NewCertPool()
			roots.AddCert(pair.Leaf)
			return store.RedisOptions{Addrs: []string{addr}, TLS: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}}
		},
		"sentinel": func(t *testing.T) store.RedisOptions {
			sentinel := redistest.StartSentinel(t, redistest.Start(t), "requirepass watch")
			return store.RedisOptions{Addrs: []string{sentinel.Addr}, Master: "main", SentinelPassword: "watch"}
		},
		"cluster": func(t *testing.T) store.RedisOptions {
			return store.RedisOptions{Addrs: []string{redistest.StartCluster(t)[0].Addr}, Cluster: true}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := start(t)
			// The braces would split a space over a cluster's slots if they reached a key's name.
			testContract(t, func(t *testing.T) subject { return openRedis(opts, "}{"+t.Name()) })
			t.Run("replicas", func(t *testing.T) { replicas(t, opts) })
		})
	}
}

func (x contractCase) hearing() <-chan string {
	heard := make(chan string, 10000)
	x.Cleanup(x.Subscribe("t", func(m []byte) { heard <- string(m) }))
	return heard
}

// reaches publishes until another replica hears it.
func (x contractCase) reaches(heard <-chan string, message string) {
	x.Helper()
	redistest.Await(x, "the message "+message, func() bool {
		_ = x.Publish(x.Context(), "t", []byte(message)) // a failure shows as silence
		for len(heard) > 0 {
			if <-heard == message {
				return true
			}
		}
		return false
	})
}

func replicas(t *testing.T, opts store.RedisOptions) {
	one, two, stranger := redisCase(t, opts, "fleet"), redisCase(t, opts, "fleet"), redisCase(t, opts, "other")
	one.set(a, "1", 0)
	two.holds(a, "1")
	stranger.holds(a, "")
	watchesAcross(one, two)

	far, unrelated := two.hearing(), stranger.hearing()
	one.reaches(far, "ready")
	own := one.hearing()
	var sent, got []string
	for i := range 50 {
		sent = append(sent, fmt.Sprint("n ", i))
		one.is(one.Publish(t.Context(), "t", []byte(sent[i])), nil)
	}
	redistest.Await(t, "the messages", func() bool { return len(far) >= len(sent) })
	for !slices.Contains(got, "n 49") {
		if message := <-far; message != "ready" {
			got = append(got, message)
		}
	}
	one.gave(got, nil, fmt.Sprint(sent))
	one.gave([]int{len(own), len(unrelated)}, nil, "[50 0]")
}

// A change to what this test expects needs a new format number, and a new table in docs/replicas.md.
func TestRedisFormat(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	x, raw, ctx := redisCase(t, addressOf(server), "my {shop}"), server.Client, t.Context()
	x.set(store.Key{Group: "caller:é", Name: "cart"}, "[1]", 0)
	const prefix = "mcpproxy:1:{my+%7Bshop%7D:test}:"
	x.gave(slices.Sorted(slices.Values(raw.Keys(ctx, "*").Val())), nil, "["+prefix+"expiries "+prefix+"names "+prefix+"values]")
	x.gave(raw.HGetAll(ctx, prefix+"values").Val(), nil, "map[9:caller:écart:[1] bytes:146]")
	x.gave(raw.ZRangeWithScores(ctx, prefix+"names", 0, -1).Val(), nil, "[{0 9:caller:écart}]")
	x.gave(raw.ZRangeWithScores(ctx, prefix+"expiries", 0, -1).Val(), nil, "[{+Inf 9:caller:écart}]")

	grouped := x.in("grouped", store.Bounds{Keys: 10, Bytes: 1000, GroupKeys: 1})
	grouped.set(a, "1", 0)
	grouped.set(c, "2", 0)
	x.is(grouped.Delete(ctx, c), nil)
	x.gave(raw.HGetAll(ctx, "mcpproxy:1:{my+%7Bshop%7D:grouped}:values").Val(), nil, "map[1:ga:1 bytes:133 bytes:1:g:133 keys:1:g:1]")

	x.in("owned", roomy).set(store.Key{Group: "g", Name: "a", Owner: "ci"}, "1", 0)
	x.gave(raw.HGetAll(ctx, "mcpproxy:1:{my+%7Bshop%7D:owned}:values").Val(), nil, "map[1:ga:1 bytes:133]")
	x.gave(raw.HGetAll(ctx, "mcpproxy:1:{my+%7Bshop%7D:owned}:owners").Val(), nil, "map[1:ga:133 ci bytes:ci:133 keys:ci:1]")

	heard := x.hearing()
	redistest.Await(t, "a subscriber", func() bool { return raw.Publish(ctx, "mcpproxy:1:my+%7Bshop%7D:0:t", "SENDER a b").Val() == 1 })
	x.gave(<-heard, nil, "a b")
}

func TestRedisKeepsNothingOfWhatExpired(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	x := redisCase(t, addressOf(server), "s")
	x.set(c, "stays", 0)
	for i := range 20 {
		x.set(store.Key{Group: strconv.Itoa(i)}, "v", 200*time.Millisecond)
	}
	redistest.Await(t, "writes to drop the expired keys", func() bool {
		x.set(c, "stays", 0)
		return server.Client.HLen(t.Context(), "mcpproxy:1:{s:test}:values").Val() == 2
	})
	x.counts("1")
	x.set(c, "goes", time.Microsecond)
	redistest.Await(t, "Redis to be empty", func() bool { return server.Client.DBSize(t.Context()).Val() == 0 })
}

func TestRedisAgreesWithMemory(t *testing.T) {
	t.Parallel()
	x, memory := redisCase(t, addressOf(redistest.Start(t)), "s"), store.NewMemory(time.Now)
	defer func() { x.is(memory.Close(), nil) }()
	agree(t, memory, x.Store, store.Bounds{Keys: 16, Bytes: 1 << 20})
	agree(t, memory, x.Store, store.Bounds{Keys: 12, Bytes: 1 << 20, GroupKeys: 2})
}

// Memory is left out, since it counts a few bytes less for each key.
func TestRedisAgreesWithSQLiteOnBytes(t *testing.T) {
	t.Parallel()
	agree(t, sqliteCase(t, newPath(t)).Store, redisCase(t, addressOf(redistest.Start(t)), "s").Store, store.Bounds{Keys: 1000, Bytes: 2000, Durable: true})
}

// agree runs the same random operations on two stores.
func agree(t *testing.T, one, other store.Store, limits store.Bounds) {
	name, ctx := fmt.Sprint(limits), t.Context()
	spaces := []store.Space{one.Space(name, limits), other.Space(name, limits)}
	words := []string{"", "1", "1:", "bytes", "{}", "\xff", "\xff\xff", "\x00", "(", "-7", strconv.Itoa(math.MaxInt - 1)}
	random := rand.New(rand.NewPCG(1, 2))
	word := func(from int) string { return words[from+random.IntN(len(words)-from)] }
	for range 2000 {
		key, old, value, kind := store.Key{Group: word(0), Name: word(0), Owner: words[random.IntN(3)]}, []byte(word(1)), []byte(word(1)), random.IntN(9)
		var outcomes [2]string
		for i, s := range spaces {
			outcomes[i] = []func() string{
				func() string { return fmt.Sprint(s.Get(ctx, key)) },
				func() string { return fmt.Sprint(s.Set(ctx, key, value, 0)) },
				func() string { return fmt.Sprint(s.Swap(ctx, key, old, value, 0)) },
				func() string {
					n, _, err := s.Incr(ctx, key, math.MaxInt-2, 0)
					return fmt.Sprint(err == nil && n == math.MaxInt, err)
				},
				func() string { return fmt.Sprint(s.Delete(ctx, key)) },
				func() string { return fmt.Sprint(s.List(ctx, key.Group, key.Name)) },
				func() string { return fmt.Sprint(s.Clear(ctx, key.Group)) },
				func() string { return fmt.Sprint(s.ClearPrefix(ctx, key.Group, key.Name)) },
				func() string { return fmt.Sprint(s.Touch(ctx, key, 0)) },
			}[kind]()
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("operation %d on %q: one store gave %s, the other %s", kind, key, outcomes[0], outcomes[1])
		}
	}
}

func TestRedisFollowsASentinelsFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	standby := redistest.Start(t, "replicaof "+strings.Replace(master.Addr, ":", " ", 1))
	redistest.Await(t, "the standby", func() bool { return strings.Contains(standby.Client.Info(t.Context()).Val(), "master_link_status:up") })
	sentinel := redistest.StartSentinel(t, master)
	opts := store.RedisOptions{Addrs: []string{sentinel.Addr}, Master: "main"}
	one, two := redisCase(t, opts, "s"), redisCase(t, opts, "s")
	heard := two.hearing()
	one.set(a, "kept", 0)
	redistest.Await(t, "the copy", func() bool { return standby.Client.DBSize(t.Context()).Val() == 3 })
	redistest.Await(t, "a failover", func() bool { return sentinel.Client.Do(t.Context(), "sentinel", "failover", "main").Err() == nil })
	master.Stop()

	redistest.Await(t, "a write", func() bool { return one.Set(t.Context(), b, []byte("new"), 0) == nil })
	one.lists("g", "", "[{a kept} {b new}]")
	one.reaches(heard, "again")
}

func TestRedisFollowsAClustersFailover(t *testing.T) {
	t.Parallel()
	nodes, ctx := redistest.StartCluster(t), t.Context()
	opts := store.RedisOptions{Addrs: []string{nodes[0].Addr, nodes[1].Addr}, Cluster: true}
	one, two := redisCase(t, opts, "s"), redisCase(t, opts, "s")
	heard := two.hearing()
	one.set(a, "kept", 0)
	master := nodes[0]
	if master.Client.DBSize(ctx).Val() == 0 {
		master = nodes[1]
	}
	standby := redistest.StartNode(t, master)
	id := master.Client.ClusterMyID(ctx).Val()
	redistest.Await(t, "the standby to learn every slot", func() bool { return strings.Contains(standby.Client.ClusterInfo(ctx).Val(), "cluster_slots_ok:16384") })
	one.is(standby.Client.ClusterReplicate(ctx, id).Err(), nil)
	redistest.Await(t, "the copy", func() bool { return standby.Client.DBSize(ctx).Val() == 3 })
	for _, node := range nodes {
		redistest.Await(t, "word of the standby", func() bool { return strings.Contains(node.Client.ClusterNodes(ctx).Val(), standby.Addr) })
	}
	master.Stop()
	one.is(standby.Client.Do(ctx, "cluster", "failover", "takeover").Err(), nil)

	redistest.Await(t, "a write", func() bool { return one.Set(ctx, b, []byte("new"), 0) == nil })
	one.lists("g", "", "[{a kept} {b new}]")
	one.reaches(heard, "again")
}

// These clauses are apart from testContract because each kind of Redis need not repeat their load.
func TestLongListsAndLargeValues(t *testing.T) {
	t.Parallel()
	memory := store.NewMemory(time.Now)
	defer func() { _ = memory.Close() }()
	for _, x := range []contractCase{{T: t, subject: subject{Store: memory}}, redisCase(t, addressOf(redistest.Start(t)), "s"), sqliteCase(t, newPath(t))} {
		longLists(x)
		largeValues(x)
	}
}

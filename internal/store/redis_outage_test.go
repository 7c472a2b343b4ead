//go:build unix

package store_test

import (
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/internal/store"
	"mcpproxy/internal/store/redistest"
)

func TestRedisOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*redistest.Server) (end func()){
		"stopped": func(s *redistest.Server) func() { s.Stop(); return s.Restart },
		"hung": func(s *redistest.Server) func() {
			_ = s.Process.Signal(syscall.SIGSTOP) // if it fails, so does the test
			return func() { _ = s.Process.Signal(syscall.SIGCONT) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			core, logs := observer.New(zap.InfoLevel)
			s := store.NewRedis(store.RedisOptions{Name: "s", Addrs: []string{server.Addr}, Logger: zap.New(core)})
			x, other := trial{t, subject{s, time.Sleep}, s.Space("test", roomy)}, redisTrial(t, addressOf(server), "s")
			defer func() { x.is(s.Close(), nil) }()
			heard := x.hearing()
			x.set(a, "1", 0)

			end := outage(server)
			// If each of these waited for its timeout, the test would run for an hour.
			for range 1000 {
				if _, err := x.Get(t.Context(), a); err == nil || x.Publish(t.Context(), "t", []byte("own")) == nil {
					t.Fatal("an operation succeeded")
				}
			}
			x.gave([]int{len(heard), logs.Len()}, nil, "[1000 1]")

			end()
			redistest.Await(t, "the log", func() bool { return logs.FilterMessage("the store is back").Len() > 0 })
			x.set(a, "2", 0)
			other.reaches(heard, "again")
		})
	}
}

func TestRedisOutOfMemoryStillReads(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	x := redisTrial(t, addressOf(server), "s")
	x.set(a, "1", 0)
	x.is(server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err(), nil)
	if x.Set(t.Context(), b, []byte("2"), 0) == nil {
		t.Error("a write succeeded")
	}
	x.holds(a, "1")
	x.is(x.Delete(t.Context(), a), nil)
	x.counts("0")
}

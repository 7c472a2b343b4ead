//go:build unix

package store_test

import (
	"fmt"
	"regexp"
	"strings"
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
			x, other := contractCase{t, subject{s, time.Sleep}, s.Space("test", roomy)}, redisCase(t, addressOf(server), "s")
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
	x := redisCase(t, addressOf(server), "s")
	x.set(a, "1", 0)
	x.is(server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err(), nil)
	if x.Set(t.Context(), b, []byte("2"), 0) == nil {
		t.Error("a write succeeded")
	}
	x.holds(a, "1")
	x.is(x.Delete(t.Context(), a), nil)
	x.counts("0")
}

func loggedCase(t *testing.T, server *redistest.Server) (contractCase, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	s := store.NewRedis(store.RedisOptions{Name: "s", Addrs: []string{server.Addr}, Logger: zap.New(core)})
	return contractCase{t, subject{s, time.Sleep}, s.Space("test", roomy)}, logs
}

func TestRedisLogsEachCauseAndNoFalseReturn(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "requirepass open")
	server.Stop()
	x, logs := loggedCase(t, server)
	stop := x.Subscribe("t", func([]byte) {})
	redistest.Await(t, "the outage", func() bool { return logs.Len() > 0 })
	server.Restart()
	redistest.Await(t, "the new cause", func() bool { return strings.Contains(fmt.Sprint(logs.All()), "NOAUTH") })
	stop()
	x.is(x.Close(), nil)
	x.gave(logs.FilterMessage("the store is back").Len(), nil, "0")
}

func TestReadOnlyRedisIsNotBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	x, logs := loggedCase(t, server)
	defer func() { x.is(x.Close(), nil) }()
	host, port, _ := strings.Cut(redistest.Start(t).Addr, ":")
	x.is(server.Client.Do(t.Context(), "replicaof", host, port).Err(), nil)
	if x.Set(t.Context(), a, []byte("1"), 0) == nil {
		t.Fatal("a write succeeded")
	}
	probed := regexp.MustCompile(`errorstat_READONLY:count=\d\d`)
	redistest.Await(t, "some probes", func() bool { return probed.MatchString(server.Client.Info(t.Context(), "errorstats").Val()) })
	x.gave(logs.FilterMessage("the store is back").Len(), nil, "0")
	x.is(server.Client.Do(t.Context(), "replicaof", "no", "one").Err(), nil)
	redistest.Await(t, "the log", func() bool { return logs.FilterMessage("the store is back").Len() > 0 })
	x.set(a, "1", 0)
}

func TestOneSlowOperationFailsNoOther(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	x, logs := loggedCase(t, server)
	defer func() { x.is(x.Close(), nil) }()
	x.set(a, "1", 0)
	x.is(server.Process.Signal(syscall.SIGSTOP), nil)
	_, err := x.Get(t.Context(), a)
	x.is(server.Process.Signal(syscall.SIGCONT), nil)
	if err == nil {
		t.Error("a read succeeded")
	}
	x.holds(a, "1")
	x.gave(logs.Len(), nil, "0")
}

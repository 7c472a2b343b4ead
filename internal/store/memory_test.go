package store_test

import (
	"flag"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/internal/store"
)

func TestMain(m *testing.M) {
	// The tests on Redis mostly wait for keys to expire. A -parallel flag still wins.
	_ = flag.Set("test.parallel", "32")
	// This loop of go-redis sleeps for a second before it sees that its pool is closed.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

func TestMemory(t *testing.T) {
	testContract(t, func(*testing.T) subject {
		now := time.Now()
		return subject{store.NewMemory(func() time.Time { return now }), func(d time.Duration) { now = now.Add(d) }}
	})
}

func TestMemoryFreesExpiredKeysThatNobodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := store.NewMemory(time.Now)
		x := contractCase{t, subject{memory, time.Sleep}, memory.Space("test", roomy)}
		x.set(a, "1", 30*time.Second)
		x.set(b, "2", 0)
		x.pass(time.Minute)
		synctest.Wait()
		x.counts("1")
		x.is(memory.Close(), nil)
	})
}

package store_test

import (
	"testing"
	"time"

	"mcpproxy/internal/store"
	"mcpproxy/internal/store/redistest"
)

// watching gives a channel that has a value once the key may have changed.
func (x contractCase) watching(key store.Key) <-chan struct{} {
	changed := make(chan struct{}, 1)
	stop, err := x.Watch(x.Context(), key, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	must(x, err)
	x.Cleanup(stop)
	return changed
}

func (x contractCase) wakes(changed <-chan struct{}) {
	x.Helper()
	select {
	case <-changed:
	case <-time.After(time.Minute):
		x.Fatal("the watcher was never woken")
	}
}

func watches(x contractCase) { watchesAcross(x, x) }

// watchesAcross checks that each kind of write by one replica wakes a watcher on another.
func watchesAcross(writer, watcher contractCase) {
	ctx := writer.Context()
	for _, write := range []func() error{
		func() error { return writer.Set(ctx, a, []byte("1"), 0) },
		func() error { _, _, err := writer.Incr(ctx, a, 0, 0); return err },
		func() error { _, err := writer.Swap(ctx, a, []byte("2"), []byte("3"), 0); return err },
		func() error { return writer.Delete(ctx, a) },
		func() error { return writer.Clear(ctx, a.Group) },
		func() error { return writer.ClearAll(ctx) },
	} {
		changed := watcher.watching(a)
		writer.is(write(), nil)
		watcher.wakes(changed)
	}
}

func TestRedisWakesWatchersAfterAReconnect(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	x := redisCase(t, addressOf(server), "s")
	changed := x.watching(a)
	x.wakes(changed) // by its subscription
	must(t, server.Client.Do(t.Context(), "client", "kill", "type", "pubsub").Err())
	x.set(a, "written while nothing listens", 0)
	x.wakes(changed)
}

package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// headroom is how much garbage may gather between collections while serving, at the least.
const headroom = 32 << 20

// collector paces the garbage collector by the size of the heap. An operator's GOGC wins, and GOMEMLIMIT still applies.
type collector struct {
	mu      sync.Mutex // guards serving, and orders the changes of pace
	serving bool
}

// startCollector sets the pace again after each collection.
func startCollector() *collector {
	c := &collector{}
	var again func(struct{})
	again = func(struct{}) {
		c.pace(false)
		runtime.AddCleanup(new(*byte), again, struct{}{})
	}
	again(struct{}{})
	return c
}

// pace keeps a small heap from being collected hundreds of times a second under calls, and a large first load,
// which sets the process's peak, from doubling its memory.
func (c *collector) pace(loaded bool) {
	if os.Getenv("GOGC") != "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := sample[0].Value.Uint64()
	if c.serving = c.serving || loaded; c.serving {
		// Go scales its 4 MiB least heap by the percentage too.
		debug.SetGCPercent(int(max(100, headroom*100/max(live, 4<<20))))
	} else if live > headroom {
		debug.SetGCPercent(40)
	}
}

package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage may gather between collections, at the least.
const headroom = 32 << 20

// tuneCollector keeps a small heap from being collected hundreds of times a second, and leaves a large one at
// Go's default. An operator's GOGC wins, and GOMEMLIMIT still applies.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Go scales its 4 MiB least heap by the percentage too.
	debug.SetGCPercent(int(max(100, headroom*100/max(live[0].Value.Uint64(), 4<<20))))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneCollector() }, struct{}{})
}

package main

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory tells the garbage collector of the container's limit, unless GOMEMLIMIT is set.
// It gives the limit in force, or zero for none.
func limitMemory() int64 {
	limit, _ := memlimit.Set() // it fails where there are no containers, and leaves the limit as it was
	if limit == math.MaxInt64 {
		return 0
	}
	return limit
}

// ballast counts as live heap, so that a small heap is not collected hundreds of times a second under calls. It is never
// written, and so takes no real memory. A higher GC percentage would do the same, but would also multiply a large heap.
// It is in pieces, because Go clears the whole of one that overlaps memory which has been used before.
var ballast [28][]byte

// tuneGC sets the garbage collector up for serving, unless the operator has set GOGC. Until loaded is called it collects
// more often than usual, since a large first load sets the process's peak memory.
func tuneGC() (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	for i := range ballast {
		ballast[i] = make([]byte, 1<<20)
	}
	usual := debug.SetGCPercent(40)
	return func() { debug.SetGCPercent(usual) }
}

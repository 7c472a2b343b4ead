package main

import (
	"os"
	"runtime/debug"
)

// ballast counts as live heap, so that a small heap is not collected hundreds of times a second under calls. It is never
// written, and so takes no real memory. A higher GC percentage would do the same, but would also multiply a large heap.
var ballast []byte //nolint:unused // only its size matters

// tuneGC sets the garbage collector up for serving, unless the operator has set GOGC. Until loaded is called it collects
// more often than usual, since a large first load sets the process's peak memory.
func tuneGC() (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	ballast = make([]byte, 24<<20)
	usual := debug.SetGCPercent(40)
	return func() { debug.SetGCPercent(usual) }
}

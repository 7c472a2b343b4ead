package record_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpproxy/internal/record"
)

// peakHeap gives the most that the live heap grew by, as far as the collections during run saw.
func peakHeap(run func()) (peak int) {
	live := func() int {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	runtime.GC()
	runtime.GC() // the second empties the pools
	before, done := live(), make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for {
			peak = max(peak, live()-before)
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	run()
	close(done)
	sampler.Wait()
	return peak
}

func TestALargeReplyTakesAFewTimesItsSize(t *testing.T) {
	items := make([]string, 11_000)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":%d,"name":"item %[1]d","tags":["a","b"],"user":{"login":"bob","id":7},"open":true}`, i)
	}
	result, rec := `{"items":[`+strings.Join(items, ",")+`]}`, open(t, record.Options{})
	peak := peakHeap(func() { rec.add("a/b", `{}`, "", result) })
	table, text := rec.replay()
	t.Logf("%d bytes of heap for a file of %d", peak, len(text))
	// It is about 5 times. The rest is room for garbage that is made during a collection.
	if peak > 15*len(text) {
		t.Error("that is over 15 times the file")
	}
	if call(t, table, "a/b", `{}`, false) != result {
		t.Error("the replay differs")
	}
}

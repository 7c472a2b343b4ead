package telemetry

import (
	"strings"
	"testing"
	"unsafe"
)

// Spans wait in a queue that no budget counts, and a client chooses its request's id and the name that it asks for.
func TestASpanKeepsNoMoreOfATextThanItShows(t *testing.T) {
	tracer := &Tracer{TraceOptions: TraceOptions{Mask: func(text string) string { return text }}}
	long := strings.Repeat("x", 1<<20)
	got := tracer.spanText(long)
	if shared := unsafe.StringData(got) == unsafe.StringData(long); shared || got != long[:maxSpanText] {
		t.Errorf("it has %d bytes; shares the whole text's memory: %v", len(got), shared)
	}
}

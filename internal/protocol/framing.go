package protocol

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
)

// ErrTooLarge means that a message or body is past its size limit.
var ErrTooLarge = errors.New("too large")

// tailBytes is how much of the end of an oversized message is kept, for the id that may be there.
const tailBytes = 512

// Tail is a writer that keeps only the end of what it is given.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p[max(len(p)-tailBytes, 0):]...)
	*t = slices.Delete(*t, 0, max(len(*t)-tailBytes, 0))
	return len(p), nil
}

// Charger is asked before a reader takes more memory for a long message.
type Charger interface {
	Charge(bytes int) error
}

// grow makes room for n more bytes, by doubling, which copies less than append's own growth. Memory may be nil.
func grow(dst []byte, n int, memory Charger) ([]byte, error) {
	if n <= cap(dst)-len(dst) || len(dst) == 0 {
		return dst, nil
	}
	size := len(dst) + max(n, len(dst))
	if memory != nil {
		if err := memory.Charge(size - cap(dst)); err != nil {
			return dst, err
		}
	}
	return append(make([]byte, 0, size), dst...), nil
}

// LineReader reads the lines of a stdio transport.
type LineReader struct {
	in *bufio.Reader
	// Limit is the longest line, in bytes.
	Limit int
	// Memory may be nil. A line that it refuses is given as one that is too long, but with its error.
	Memory Charger
}

// NewLineReader reads lines of at most limit bytes.
func NewLineReader(r io.Reader, limit int) *LineReader {
	return &LineReader{in: bufio.NewReaderSize(r, 64<<10), Limit: limit}
}

// Next gives the next line that is not blank, in bytes that the caller may keep. For a line that is too long it
// gives the start and the Tail joined, with ErrTooLarge, and the reader stays usable.
func (l *LineReader) Next() ([]byte, error) {
	for {
		line, err := readLine(l.in, l.Limit, l.Memory)
		if line = bytes.TrimSpace(line); len(line) > 0 && errors.Is(err, io.EOF) {
			return line, nil
		}
		if len(line) > 0 || err != nil {
			return line, err
		}
	}
}

// readLine gives a line without its end. What goes past limit, or gets no memory, is read and dropped, all but its Tail.
func readLine(in *bufio.Reader, limit int, memory Charger) (dst []byte, _ error) {
	var dropped Tail
	var refusal error
	for {
		part, err := in.ReadSlice('\n')
		kept := min(len(part), max(limit+len("\r\n")-len(dst), 0))
		if refusal == nil {
			dst, refusal = grow(dst, kept, memory)
		}
		if refusal != nil {
			kept = 0
		}
		if kept < len(part) {
			_, _ = dropped.Write(part[kept:])
		}
		dst = append(dst, part[:kept]...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		dst = dst[:len(bytes.TrimRight(dst, "\r\n"))]
		if refusal != nil {
			return append(slices.Clip(dst[:min(len(dst), in.Size())]), dropped...), refusal
		}
		if dropped != nil || len(dst) > limit {
			return append(dst, dropped...), ErrTooLarge
		}
		return dst, err
	}
}

// maxBacklog is how many bytes may wait for a slow reader before writers wait too.
const maxBacklog = 1 << 20

// LineWriter writes the lines of a stdio transport for many goroutines. Messages that come close together share a write.
type LineWriter struct {
	mu      sync.Mutex // guards all below
	changed sync.Cond
	pending []byte
	closed  bool
	err     error
	stopped bool
}

// NewLineWriter starts a writer, which Close ends.
func NewLineWriter(w io.Writer) *LineWriter {
	l := &LineWriter{}
	l.changed.L = &l.mu
	go l.writeQueued(w)
	return l
}

// Enqueue queues a message. Its error is that of an earlier write.
func (l *LineWriter) Enqueue(m Frame) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitRoom()
	if l.err != nil {
		return l.err
	}
	if l.closed {
		return io.ErrClosedPipe
	}
	l.pending = append(m.Append(l.pending), '\n')
	l.changed.Broadcast()
	return nil
}

// AwaitRoom waits as Write would.
func (l *LineWriter) AwaitRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitRoom()
}

func (l *LineWriter) awaitRoom() {
	for len(l.pending) > maxBacklog && l.err == nil && !l.closed {
		l.changed.Wait()
	}
}

func (l *LineWriter) writeQueued(w io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.changed.Broadcast()
	defer func() { l.stopped = true }()
	var spare []byte
	for l.err == nil && (!l.closed || len(l.pending) > 0) {
		if len(l.pending) == 0 {
			l.changed.Wait()
			continue
		}
		data := l.pending
		l.pending = spare[:0]
		l.mu.Unlock()
		_, err := w.Write(data)
		l.mu.Lock()
		if l.err, spare = cmp.Or(l.err, err), data; cap(spare) > 4*maxBacklog {
			spare = nil
		}
		l.changed.Broadcast()
	}
}

// Abort fails every write from now on, those that are waiting too, and lets Close return without the reader.
func (l *LineWriter) Abort(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = cmp.Or(l.err, cause)
	l.changed.Broadcast()
}

// Close writes what is queued and gives the first error.
func (l *LineWriter) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.changed.Broadcast()
	for !l.stopped && l.err == nil {
		l.changed.Wait()
	}
	return l.err
}

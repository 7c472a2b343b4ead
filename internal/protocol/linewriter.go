package protocol

import (
	"cmp"
	"io"
	"sync"
)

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

// Write queues a message. Its error is that of an earlier write.
func (l *LineWriter) Write(m Frame) error {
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

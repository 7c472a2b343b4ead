package app

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxLogQueue is how many bytes of lines may wait for the log's reader. More are dropped.
	maxLogQueue = 4 << 20
	// Lines are written once there are logBatch bytes, or after logDelay. A write for each would cost a fifth as much as a call.
	logBatch, logDelay = 64 << 10, 100 * time.Millisecond
	// logFlushWait is how long Sync waits for a reader that may have stopped.
	logFlushWait = time.Second
)

// logQueue writes whole lines from a goroutine of its own, so that nothing else ever waits for the log's reader.
type logQueue struct {
	out io.Writer
	// onResume is told how many lines were dropped, once out takes lines again.
	onResume func(dropped int64)
	dropped  atomic.Int64
	// full has a token when a batch is ready. Syncs takes a channel to close once the queue has been written.
	full   chan struct{}
	syncs  chan chan struct{}
	stop   <-chan struct{}
	cancel context.CancelFunc

	mu    sync.Mutex // guards lines
	lines []byte
}

func startLogQueue(out io.Writer, onResume func(dropped int64)) *logQueue {
	q := &logQueue{out: out, onResume: onResume, full: make(chan struct{}, 1), syncs: make(chan chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	q.stop, q.cancel = ctx.Done(), cancel
	go q.run()
	return q
}

// Write queues one line, or drops it.
func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) >= maxLogQueue {
		q.dropped.Add(1)
		return len(line), nil
	}
	q.lines = append(q.lines, line...)
	if len(q.lines) >= logBatch {
		select {
		case q.full <- struct{}{}:
		default:
		}
	}
	return len(line), nil
}

func (q *logQueue) run() {
	var spare []byte
	var reported int64
	for tick := time.Tick(logDelay); ; {
		var synced chan struct{}
		select {
		case <-tick:
		case <-q.full:
		case synced = <-q.syncs:
		case <-q.stop:
			return
		}
		batch := q.swap(spare)
		if dropped := q.dropped.Load(); q.write(batch) && dropped > reported {
			q.onResume(dropped - reported)
			reported = dropped
		}
		if spare = batch[:0]; cap(spare) > 4*logBatch {
			spare = nil
		}
		if synced != nil {
			close(synced)
		}
	}
}

// swap gives the queued lines, and queues the next ones in empty.
func (q *logQueue) swap(empty []byte) []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines := q.lines
	q.lines = empty
	return lines
}

// write reports whether out took some lines.
func (q *logQueue) write(lines []byte) bool {
	if len(lines) == 0 {
		return false
	}
	_, err := q.out.Write(lines)
	if err != nil {
		q.dropped.Add(int64(bytes.Count(lines, []byte{'\n'})))
	}
	return err == nil
}

// Sync waits until the queued lines are written, or for logFlushWait. A log that can't be written has nowhere to say so.
func (q *logQueue) Sync() error {
	synced, timeout := make(chan struct{}), time.After(logFlushWait)
	select {
	case q.syncs <- synced:
		select {
		case <-synced:
		case <-timeout:
		}
	case <-timeout:
	case <-q.stop:
	}
	return nil
}

func (q *logQueue) close() {
	_ = q.Sync()
	q.cancel()
}

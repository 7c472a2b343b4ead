// Package watch signals when the files of a config have changed and are no longer being written.
package watch

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"

	"mcpproxy/config/node"
)

const (
	// settleTime is the pause that ends a burst of writes, and maxBurst how long a burst can delay a check.
	settleTime = 50 * time.Millisecond
	maxBurst   = time.Second
	// incompleteWait is how long a file that has vanished, or looks cut short, is given to be written.
	incompleteWait = time.Second
	// truncatedWait is incompleteWait for a file that has lost its last lines, which may just as well be a good save.
	truncatedWait = 300 * time.Millisecond
	// writerWait is how long a program that has a file open for writing is given to write more.
	writerWait = 5 * time.Second
	// pollEvery is the interval of the poll for changes that raise no event, as on network file systems.
	pollEvery = 2 * time.Second
)

// Watcher tells when the files of a load have changed.
type Watcher struct {
	changes chan struct{}
	watch   chan *node.Sources
	stop    context.CancelFunc
	done    chan struct{}

	// The rest belongs to run.
	dirs    *directories
	sources *node.Sources
	// signalled is the state that was last reported, or nil if there was none since Watch.
	signalled *node.Snapshot
	// pending is the state at the last check, and pendingSince when each of its files was first seen as it is.
	pending      node.Snapshot
	pendingSince map[string]time.Time
	stats        map[string]fileStat
	// retried keeps a file that never stops changing from delaying the signal for ever.
	retried bool
}

// fileStat is what a poll compares, so that it need not read the files.
type fileStat struct{ size, modified int64 }

// New starts a watcher that watches nothing yet.
func New() (*Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching files: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{
		changes: make(chan struct{}, 1), watch: make(chan *node.Sources), stop: stop, done: make(chan struct{}),
		dirs: &directories{events: events}, sources: &node.Sources{},
	}
	go w.run(ctx)
	return w, nil
}

// Watch replaces what is watched. Call it after every load, failed ones too.
// A change made since the files were read is signalled like any other.
func (w *Watcher) Watch(sources *node.Sources) {
	select {
	case w.watch <- sources:
	case <-w.done:
	}
}

// Changes receives a value once writes have settled and the content differs.
func (w *Watcher) Changes() <-chan struct{} { return w.changes }

// Close stops the watcher and waits for it.
func (w *Watcher) Close() {
	w.stop()
	<-w.done
}

func (w *Watcher) run(ctx context.Context) {
	defer close(w.done)
	defer func() { _ = w.dirs.events.Close() }()
	poll, settled := time.NewTicker(pollEvery), time.NewTimer(settleTime)
	defer poll.Stop()
	defer settled.Stop()
	var burstStart time.Time
	debounce := func() {
		if burstStart.IsZero() {
			burstStart = time.Now()
		}
		if time.Since(burstStart) < maxBurst {
			settled.Reset(settleTime)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case sources := <-w.watch:
			if sources != w.sources {
				w.sources, w.signalled = sources, nil
			}
			w.dirs.update(sources.Snapshot())
			debounce()
		case event := <-w.dirs.events.Events:
			if w.dirs.isRelevant(event.Name) {
				debounce()
			}
		case <-w.dirs.events.Errors: // Events were lost.
			debounce()
		case <-poll.C:
			if !maps.Equal(w.stats, statFiles(w.sources.Snapshot())) {
				debounce()
			}
		case <-settled.C:
			burstStart = time.Time{}
			if again := w.check(); again {
				settled.Reset(2 * settleTime)
			}
		}
	}
}

// check signals if the files differ from what is known. It reports whether it has to check again before it can tell.
func (w *Watcher) check() (again bool) {
	known := w.sources.Snapshot()
	w.dirs.update(known) // Before reading, so that no change falls between the two.
	w.stats = statFiles(known)
	now := known.Reread()
	if w.signalled != nil {
		known = *w.signalled
	}
	if now.Equal(known) {
		w.pending = node.Snapshot{}
		return false
	}
	if w.stillWriting(known, now) {
		return true
	}
	if !maps.Equal(w.stats, statFiles(w.sources.Snapshot())) && !w.retried {
		w.retried = true
		return true // A write began during the read.
	}
	w.signalled, w.pending, w.retried = &now, node.Snapshot{}, false
	select {
	case w.changes <- struct{}{}:
	default:
	}
	return false
}

// stillWriting reports whether some file may still be being written. Each file has its own clock, so that saves to
// others do not prolong the wait.
func (w *Watcher) stillWriting(before, now node.Snapshot) (wait bool) {
	since := map[string]time.Time{}
	for path, c := range now.Files {
		old, known := before.Files[path]
		if known && c.Equal(old) {
			continue
		}
		since[path] = time.Now()
		if last, ok := w.pending.Files[path]; ok && c.Equal(last) && !w.pendingSince[path].IsZero() {
			since[path] = w.pendingSince[path]
		}
		wait = wait || time.Since(since[path]) < quietPeriod(path, old.Data, c.Data)
	}
	w.pending, w.pendingSince = now, since
	return wait
}

// quietPeriod returns how long a file must stay as it is before it is taken to be finished.
func quietPeriod(path string, old, now []byte) time.Duration {
	switch {
	case openForWriting(path):
		return writerWait
	case len(now) > 0 && !bytes.HasPrefix(old, now):
		return 0
	case bytes.HasSuffix(now, []byte("\n")):
		return truncatedWait
	}
	return incompleteWait
}

func statFiles(s node.Snapshot) map[string]fileStat {
	stats := map[string]fileStat{}
	add := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			stats[path] = fileStat{info.Size(), info.ModTime().UnixNano()}
		}
	}
	for path := range s.Files {
		add(path)
	}
	for pattern := range s.Found {
		matches, _ := pattern.Files() // A bad pattern matches nothing.
		for _, path := range matches {
			add(path)
		}
	}
	return stats
}

package watch

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"mcpproxy/config/node"
)

const (
	// settleTime is the quiet that ends a burst of writes, and maxBurst how long a burst can put off a look.
	settleTime = 50 * time.Millisecond
	maxBurst   = time.Second
	// gapWait is how long a file that has vanished, or looks cut short, is given to be written.
	gapWait = time.Second
	// cutWait is gapWait for a file that has lost its last lines, which may just as well be a good save.
	cutWait = 300 * time.Millisecond
	// writerWait is how long a program that has a file open for writing is given to write more.
	writerWait = 5 * time.Second
	// pollEvery paces the check for changes that raise no event, as on network file systems.
	pollEvery = 2 * time.Second
)

// Watcher tells when the files of a load have changed.
type Watcher struct {
	changes chan struct{}
	watch   chan *node.Sources
	stop    chan struct{}
	done    chan struct{}
	once    sync.Once

	// The rest belongs to run.
	dirs    *directories
	sources *node.Sources
	// signalled is the state that was last reported, or nil if there was none since Watch.
	signalled *node.Snapshot
	// held is the state of the last look, and heldSince when each of its files came to be as it is.
	held      node.Snapshot
	heldSince map[string]time.Time
	stamps    map[string]stamp
	// retried keeps a file that never stops changing from putting off the signal for ever.
	retried bool
}

// stamp is what a poll compares, to spare it reading the files.
type stamp struct{ size, modified int64 }

// New starts a watcher that watches nothing yet.
func New() (*Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching files: %w", err)
	}
	w := &Watcher{
		changes: make(chan struct{}, 1), watch: make(chan *node.Sources), stop: make(chan struct{}), done: make(chan struct{}),
		dirs: &directories{events: events}, sources: &node.Sources{},
	}
	go w.run()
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
	w.once.Do(func() { close(w.stop) })
	<-w.done
}

func (w *Watcher) run() {
	defer close(w.done)
	defer func() { _ = w.dirs.events.Close() }()
	poll, settled := time.NewTicker(pollEvery), time.NewTimer(settleTime)
	defer poll.Stop()
	defer settled.Stop()
	var burstStart time.Time
	stir := func() {
		if burstStart.IsZero() {
			burstStart = time.Now()
		}
		if time.Since(burstStart) < maxBurst {
			settled.Reset(settleTime)
		}
	}
	for {
		select {
		case <-w.stop:
			return
		case sources := <-w.watch:
			if sources != w.sources {
				w.sources, w.signalled = sources, nil
			}
			w.dirs.follow(sources.Snapshot())
			stir()
		case event := <-w.dirs.events.Events:
			if w.dirs.matters(event.Name) {
				stir()
			}
		case <-w.dirs.events.Errors: // Events were lost.
			stir()
		case <-poll.C:
			if !maps.Equal(w.stamps, stampsOf(w.sources.Snapshot())) {
				stir()
			}
		case <-settled.C:
			burstStart = time.Time{}
			if again := w.look(); again {
				settled.Reset(2 * settleTime)
			}
		}
	}
}

// look signals if the files differ from what is known. It reports whether it has to look again before it can tell.
func (w *Watcher) look() (again bool) {
	known := w.sources.Snapshot()
	w.dirs.follow(known) // Before reading, so that no change falls between the two.
	w.stamps = stampsOf(known)
	now := known.Reread()
	if w.signalled != nil {
		known = *w.signalled
	}
	if now.Equal(known) {
		w.held = node.Snapshot{}
		return false
	}
	if w.unfinished(known, now) {
		return true
	}
	if !maps.Equal(w.stamps, stampsOf(w.sources.Snapshot())) && !w.retried {
		w.retried = true
		return true // A write began during the read.
	}
	w.signalled, w.held, w.retried = &now, node.Snapshot{}, false
	select {
	case w.changes <- struct{}{}:
	default:
	}
	return false
}

// unfinished reports whether some file may still be being written. Each file has its own clock, so that saves to
// others do not prolong the wait.
func (w *Watcher) unfinished(before, now node.Snapshot) (wait bool) {
	since := map[string]time.Time{}
	for path, c := range now.Files {
		old, known := before.Files[path]
		if known && c.Equal(old) {
			continue
		}
		since[path] = time.Now()
		if held, ok := w.held.Files[path]; ok && c.Equal(held) && !w.heldSince[path].IsZero() {
			since[path] = w.heldSince[path]
		}
		wait = wait || time.Since(since[path]) < patience(path, old.Data, c.Data)
	}
	w.held, w.heldSince = now, since
	return wait
}

// patience returns how long a file must stay as it is before it is taken to be finished.
func patience(path string, old, now []byte) time.Duration {
	switch {
	case openForWriting(path):
		return writerWait
	case len(now) > 0 && !bytes.HasPrefix(old, now):
		return 0
	case bytes.HasSuffix(now, []byte("\n")):
		return cutWait
	}
	return gapWait
}

func stampsOf(s node.Snapshot) map[string]stamp {
	stamps := map[string]stamp{}
	add := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			stamps[path] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	for path := range s.Files {
		add(path)
	}
	for pattern := range s.Globs {
		matches, _ := node.GlobFiles(pattern) // A bad pattern matches nothing.
		for _, path := range matches {
			add(path)
		}
	}
	return stamps
}

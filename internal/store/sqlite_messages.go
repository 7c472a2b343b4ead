package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// changesTopic, with the name of a space after it, carries each change to that space.
const changesTopic = "changes:"

// wakeFile tells the processes that share a store to read its new messages. The store's own files can't: the
// operating system reports a write to them before its commit can be seen.
type wakeFile struct {
	path    string
	watcher *fsnotify.Watcher
}

func openWakeFile(path string) (*wakeFile, error) {
	w := &wakeFile{path: path}
	err := w.signal()
	if err != nil {
		return nil, err
	}
	if w.watcher, err = fsnotify.NewWatcher(); err == nil {
		err = w.watcher.Add(path)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("watching %s: %w", path, err), w.close())
	}
	return w, nil
}

// signal closes the file each time, since Windows may report a write only then.
func (w *wakeFile) signal() error {
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}

func (w *wakeFile) close() error {
	if w == nil || w.watcher == nil {
		return nil
	}
	return w.watcher.Close()
}

// keepListening delivers the other processes' messages after the one with the id last, until the file is closed.
func (f *sqliteFile) keepListening(last int64) {
	var retry <-chan time.Time
	for {
		select {
		case <-f.closing:
			return
		case event := <-f.wake.watcher.Events:
			if event.Has(fsnotify.Remove | fsnotify.Rename) { // which ends the watch
				_ = f.failed(errors.Join(f.wake.signal(), f.wake.watcher.Add(f.wake.path)))
			}
		case <-f.wake.watcher.Errors: // events were dropped, and one read makes up for them all
		case <-retry:
		}
		var err error
		last, err = f.deliver(last)
		retry = nil
		if f.failed(err) != nil && !isDamage(err) {
			retry = time.After(retryEvery)
		}
	}
}

// deliver gives the id of the last message that it has read.
func (f *sqliteFile) deliver(last int64) (int64, error) {
	var (
		id            int64
		origin, topic string
		body          []byte
		received      []func()
	)
	err := f.readers.each("SELECT id, origin, topic, body FROM messages WHERE id > ? ORDER BY id", []any{last}, []any{&id, &origin, &topic, &body}, func() error {
		if id != last+1 { // this process was stopped for longer than messageLife
			received = append(received, f.wakeEveryWatcher)
		}
		last = id
		if topic, body := topic, body; origin != f.origin {
			received = append(received, func() { f.receive(topic, body) })
		}
		return nil
	})
	// Subscribers run once the connection is free, since they may use the store.
	for _, run := range received {
		run()
	}
	return last, err
}

func (f *sqliteFile) receive(topic string, body []byte) {
	name, isChange := strings.CutPrefix(topic, changesTopic)
	if !isChange {
		_ = f.local.Publish(context.Background(), topic, body) // it can't fail
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if space := f.spaces[name]; space != nil {
		space.watchers.wake(change(body))
	}
}

func (f *sqliteFile) wakeEveryWatcher() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, space := range f.spaces {
		space.watchers.wake(everyKeyChanged)
	}
}

package store

import (
	"strings"
	"sync"
	"sync/atomic"
)

// A change says which keys of a space were written: "=" and one field, or "^" and the start of many.
// It is part of the stored formats, since processes send it to each other.
type change string

const everyKeyChanged change = "^"

func keyChanged(key Key) change { return change("=" + field(key)) }

func groupChanged(group string) change { return change("^" + field(Key{Group: group})) }

// watchers has this process's watches on one space. Its zero value is ready.
type watchers struct {
	// count lets a write skip the lock while nobody watches.
	count atomic.Int64

	mu      sync.Mutex // guards byField
	byField map[string]map[*watcher]struct{}
}

type watcher struct{ changed func() }

func (w *watchers) add(key Key, changed func()) (stop func()) {
	name, added := field(key), &watcher{changed}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byField == nil {
		w.byField = map[string]map[*watcher]struct{}{}
	}
	if w.byField[name] == nil {
		w.byField[name] = map[*watcher]struct{}{}
	}
	w.byField[name][added] = struct{}{}
	w.count.Add(1)
	return sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.count.Add(-1)
		delete(w.byField[name], added)
		if len(w.byField[name]) == 0 {
			delete(w.byField, name)
		}
	})
}

// wakeKey is wake for one key, at no cost while nobody watches.
func (w *watchers) wakeKey(key Key) {
	if w.count.Load() > 0 {
		w.wake(keyChanged(key))
	}
}

func (w *watchers) wake(c change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if name, one := strings.CutPrefix(string(c), "="); one {
		for each := range w.byField[name] {
			each.changed()
		}
		return
	}
	prefix := strings.TrimPrefix(string(c), "^")
	for name, all := range w.byField {
		if strings.HasPrefix(name, prefix) {
			for each := range all {
				each.changed()
			}
		}
	}
}

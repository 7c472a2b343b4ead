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

func prefixChanged(group, prefix string) change {
	return change("^" + field(Key{Group: group, Name: prefix}))
}

// watchers has this process's watches on one space. Its zero value is ready.
type watchers struct {
	// count lets a write skip the lock while nobody watches.
	count atomic.Int64

	mu sync.Mutex // guards byField and the links of its watchers
	// byField has the newest watcher of each field.
	byField map[string]*watcher
}

// watcher is in a list with the others of its field. The list is linked because most fields have only one.
type watcher struct {
	field string
	// changed is nil once it has been stopped.
	changed    func()
	prev, next *watcher
}

func (w *watchers) add(key Key, changed func()) (stop func()) {
	added := &watcher{field: field(key), changed: changed}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byField == nil {
		w.byField = map[string]*watcher{}
	}
	added.next = w.byField[added.field]
	if added.next != nil {
		added.next.prev = added
	}
	w.byField[added.field] = added
	w.count.Add(1)
	return func() { w.remove(added) }
}

func (w *watchers) remove(old *watcher) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old.changed == nil {
		return
	}
	old.changed = nil
	w.count.Add(-1)
	if old.next != nil {
		old.next.prev = old.prev
	}
	switch {
	case old.prev != nil:
		old.prev.next = old.next
	case old.next != nil:
		w.byField[old.field] = old.next
	default:
		delete(w.byField, old.field)
	}
}

// wakeAll tells a watcher, which may be nil, and those after it.
func (first *watcher) wakeAll() {
	for each := first; each != nil; each = each.next {
		each.changed()
	}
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
		w.byField[name].wakeAll()
		return
	}
	prefix := strings.TrimPrefix(string(c), "^")
	for name, all := range w.byField {
		if strings.HasPrefix(name, prefix) {
			all.wakeAll()
		}
	}
}

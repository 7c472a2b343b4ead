package admin

import "sync"

// ring has the latest entries: maxCalls at most, and fewer if they are large.
type ring struct {
	mu sync.Mutex // guards the rest
	// It has the ids above gone, up to last. Cleared is what last was at the latest clear.
	gone, last, cleared uint64
	bytes               int
	slots               [maxCalls]*entry
}

// add gives an entry its id, and pushes out the oldest until all fit in limit bytes. The newest is always kept.
func (r *ring) add(e *entry, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.gone < r.last && (r.last-r.gone == maxCalls || r.bytes+e.bytes > limit) {
		r.dropOldest()
	}
	r.last++
	e.ID, r.slots[r.last%maxCalls] = r.last, e
	r.bytes += e.bytes
}

func (r *ring) dropOldest() {
	r.gone++
	r.bytes -= r.slots[r.gone%maxCalls].bytes
	r.slots[r.gone%maxCalls] = nil
}

func (r *ring) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.gone < r.last {
		r.dropOldest()
	}
	r.cleared = r.last
}

// find gives nil for a call that has been cleared or pushed out.
func (r *ring) find(id uint64) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id <= r.gone || id > r.last {
		return nil
	}
	return r.slots[id%maxCalls]
}

// since gives the entries after an id, newest first, and how many have been pushed out since the latest clear.
func (r *ring) since(after uint64) (entries []*entry, dropped uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := r.last; id > max(after, r.gone); id-- {
		entries = append(entries, r.slots[id%maxCalls])
	}
	return entries, r.gone - r.cleared
}

// Package budget shares limits out among callers: the memory that calls hold, and counts such as that of running calls.
package budget

import "sync"

// Ceiling gives how much of a limit may be in use, all callers together, once a caller has been given more and then
// holds held. The last eighth is kept for callers within their share, so that one who takes all it can shuts out nobody.
func Ceiling(limit, held int64) int64 {
	if held <= Share(limit) {
		return limit
	}
	return limit - limit/8
}

// Share is how much of a limit a caller can count on. It takes 16 callers at their shares to fill the last eighth.
func Share(limit int64) int64 { return max(limit/128, 1) }

// holdings is how much of something is in use, and by whom. The anonymous caller, "", stands for every client of a
// server without auth, and so has no entry and no share to exceed.
type holdings struct {
	total    int64
	byCaller map[string]int64
}

func (h *holdings) add(caller string, n int64) {
	h.total += n
	if caller == "" {
		return
	}
	if h.byCaller == nil {
		h.byCaller = map[string]int64{}
	}
	if h.byCaller[caller] += n; h.byCaller[caller] == 0 {
		delete(h.byCaller, caller)
	}
}

// fits reports whether a caller may take n more of a limit.
func (h *holdings) fits(caller string, n, limit int64) bool {
	if caller == "" {
		return h.total+n <= limit
	}
	return h.total+n <= Ceiling(limit, h.byCaller[caller]+n)
}

// Counter counts what callers hold one at a time, such as calls or streams. The zero value is empty.
type Counter struct {
	mu   sync.Mutex // guards held
	held holdings
}

// Acquire takes one for a caller if the limit and the caller's share allow it. Release must follow.
func (c *Counter) Acquire(caller string, limit int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ok := c.held.fits(caller, 1, int64(limit))
	if ok {
		c.held.add(caller, 1)
	}
	return ok
}

// Release undoes Acquire.
func (c *Counter) Release(caller string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held.add(caller, -1)
}

// Len is how many all callers hold.
func (c *Counter) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int(c.held.total)
}

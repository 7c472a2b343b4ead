package routes

import "sync/atomic"

// Current is the table that new requests get. The zero value has none yet.
type Current struct {
	lease atomic.Pointer[Lease]
}

// Lease keeps a table's upstreams open until it is released.
type Lease struct {
	*Table
	holders  atomic.Int64
	retire   func()
	replaced chan struct{}
}

// Swap serves a new table. Retire runs once that table has been replaced in turn and its last request has ended.
func (c *Current) Swap(table *Table, retire func()) {
	next := &Lease{Table: table, retire: retire, replaced: make(chan struct{})}
	next.holders.Store(1)
	if old := c.lease.Swap(next); old != nil {
		close(old.replaced)
		old.Release()
	}
}

// Peek gives the table without holding it, for reading what it lists. It is nil before the first Swap.
func (c *Current) Peek() *Table {
	if lease := c.lease.Load(); lease != nil {
		return lease.Table
	}
	return nil
}

// Acquire holds the table for one request.
func (c *Current) Acquire() *Lease {
	for {
		// A count of zero means that the lease was swapped out after the load.
		lease := c.lease.Load()
		if n := lease.holders.Load(); n > 0 && lease.holders.CompareAndSwap(n, n+1) {
			return lease
		}
	}
}

// Replaced is closed once another table is served.
func (l *Lease) Replaced() <-chan struct{} { return l.replaced }

// Release ends a hold.
func (l *Lease) Release() {
	if l.holders.Add(-1) == 0 {
		l.retire()
	}
}

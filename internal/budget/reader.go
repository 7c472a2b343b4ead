package budget

// OpenReader is Open for one message of a stream that many calls share. Whose it is shows only once it has been read,
// and that call then Takes the bytes.
func (p *Pool) OpenReader(caller string) *Account {
	a := p.Open(caller)
	if a != nil {
		a.reader = true
	}
	return a
}

// AwaitReply says that the call may be waiting for a shared stream's reader, until EndAwait. If it kept the reserve
// meanwhile, each could wait for the other.
func (a *Account) AwaitReply() {
	if a == nil {
		return
	}
	if a.whole != nil {
		a.whole.AwaitReply()
		return
	}
	a.awaitedReplies.Add(1)
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if a == a.pool.borrower {
		a.pool.serveWaiters()
	}
}

// EndAwait undoes AwaitReply.
func (a *Account) EndAwait() {
	if a == nil {
		return
	}
	if a.whole != nil {
		a.whole.EndAwait()
		return
	}
	a.awaitedReplies.Add(-1)
}

// Take moves up to n charged bytes from another account, which is no Part and may be nil, and gives how many.
// It never waits, since the pool holds no more than before. The loan of the reserve moves with the bytes.
func (a *Account) Take(from *Account, n int) int {
	if a == nil || from == nil {
		return 0
	}
	if a.whole != nil {
		n = a.whole.Take(from, n)
		a.charged.Add(int64(n))
		return n
	}
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.closed {
		return 0
	}
	moved := min(int64(n), from.held-from.admitted)
	p.hold(from, -moved)
	p.hold(a, moved)
	if p.borrower == from {
		p.borrower = a
	}
	return int(moved)
}

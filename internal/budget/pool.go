package budget

import (
	"cmp"
	"slices"
	"sync"
)

// smallBytes is the most that an account may hold and still go ahead of those that wait.
const smallBytes = 256 << 10

// Pool is the memory that all calls may hold together. Each call has an Account, and charges it before it allocates.
//
// A call charges bit by bit, so many could each hold a part of the pool and wait for ever for the rest. A reserve
// prevents that: it is lent to one account at a time, which can therefore always finish. All others use the common part.
//
// The zero value has no memory until Resize.
type Pool struct {
	mu sync.Mutex // guards all below, and the fields of accounts that say so
	// common and reserve are the sizes of the two parts.
	common, reserve int64
	// held is what all accounts hold.
	held holdings
	// borrower is the account that has the reserve, or nil.
	borrower *Account
	waiting  []*waiter
	// opened counts the accounts that have had to wait or grown large, and gives each its place in the queue.
	opened uint64
}

// waiter is a charge that does not fit yet.
type waiter struct {
	account *Account
	bytes   int64
	// done gets nil once the bytes are held, or else the reason why they never will be.
	done chan error
}

// Resize sets the pool's size. Accounts keep what they hold.
func (p *Pool) Resize(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserve = bytes * 2 / 5
	p.common = bytes - p.reserve
	p.serveWaiters()
}

// Usage gives the bytes that accounts hold, and how many charges wait.
func (p *Pool) Usage() (bytes int64, waiting int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held.total, len(p.waiting)
}

// largeLimit is how much of the common part may be in use after a large charge. The rest keeps small calls flowing.
func (p *Pool) largeLimit() int64 { return p.common * 3 / 4 }

// accountLimit is the most that one account can ever hold.
func (p *Pool) accountLimit() int64 { return p.reserve + p.largeLimit() }

// lent is how much of the reserve is in use.
func (p *Pool) lent() int64 {
	if p.borrower == nil {
		return 0
	}
	return min(p.borrower.held, p.reserve)
}

// commonUse gives how much of the common part all accounts hold, and those of one caller.
func (p *Pool) commonUse(caller string) (all, own int64) {
	all, own = p.held.total-p.lent(), p.held.byCaller[caller]
	if caller != "" && p.borrower != nil && p.borrower.caller == caller {
		own -= p.lent()
	}
	return all, own
}

// fitsSmall reports whether the common part has room for a small charge, under the rule for every shared limit.
func (p *Pool) fitsSmall(caller string, n int64) bool {
	all, own := p.commonUse(caller)
	return all+n <= p.common && (caller == "" || all+n <= Ceiling(p.common, own+n))
}

// fitsLarge reports whether the common part has room for a large charge. One caller leaves some for the large work of others.
func (p *Pool) fitsLarge(caller string, n int64) bool {
	all, own := p.commonUse(caller)
	return all+n <= p.largeLimit() && (caller == "" || own+n <= p.common/2)
}

// fitsWithReserve reports whether a charge fits if its account has the reserve.
func (p *Pool) fitsWithReserve(a *Account, n int64) bool {
	beyond := a.held + n - p.reserve
	return beyond <= 0 || p.held.total-a.held+beyond <= p.largeLimit()
}

// grant holds n more bytes for an account if they fit, and lends it the reserve if that is what it takes.
func (p *Pool) grant(a *Account, n int64) bool {
	switch {
	case a.held+n <= smallBytes && p.fitsSmall(a.caller, n):
	case p.borrower != a && p.fitsLarge(a.caller, n):
	case p.borrower == a || p.borrower == nil:
		// It keeps the reserve while it waits for more, or others would take turns with it for ever.
		if p.borrower = a; !p.fitsWithReserve(a, n) {
			return false
		}
	default:
		return false
	}
	p.hold(a, n)
	return true
}

func (p *Pool) hold(a *Account, n int64) {
	a.held += n
	p.held.add(a.caller, n)
}

func (p *Pool) admit(a *Account) bool {
	ok := p.fitsSmall(a.caller, callBytes)
	if ok {
		a.admitted += callBytes
		p.hold(a, callBytes)
	}
	return ok
}

// request holds n bytes for an account, or else queues the charge and gives its waiter.
func (p *Pool) request(a *Account, n int64) (*waiter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case a.closed:
		return nil, nil
	case a.held+n > p.accountLimit():
		return nil, &Error{Limit: p.accountLimit()}
	case a.held+n <= smallBytes && p.fitsSmall(a.caller, n):
		p.hold(a, n)
		return nil, nil
	}
	if a.place == 0 {
		p.opened++
		a.place = p.opened
	}
	if len(p.waiting) == 0 && p.grant(a, n) {
		return nil, nil
	}
	// Waiting costs what a call does, and so only so many can wait.
	if a.admitted == 0 && !p.admit(a) {
		p.serveWaiters()
		return nil, &Error{}
	}
	w := &waiter{account: a, bytes: n, done: make(chan error, 1)}
	p.waiting = append(p.waiting, w)
	p.serveWaiters()
	return w, nil
}

// withdraw takes a charge out of the queue, and reports whether it was still there.
func (p *Pool) withdraw(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, w)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
		p.serveWaiters()
	}
	return i >= 0
}

// release takes n bytes back from an account.
func (p *Pool) release(a *Account, n int64) {
	p.hold(a, -n)
	// A small call frees too little to be worth a pass over the queue, unless what waits is small too.
	if n > callBytes || a == p.borrower || len(p.waiting) > 0 && p.waiting[0].bytes <= smallBytes || p.roomForFirst() {
		p.serveWaiters()
	}
}

func (p *Pool) roomForFirst() bool {
	if len(p.waiting) == 0 {
		return false
	}
	w := p.waiting[0]
	if w.account == p.borrower {
		return p.fitsWithReserve(w.account, w.bytes)
	}
	return p.fitsLarge(w.account.caller, w.bytes)
}

// serveWaiters grants what fits, in order: the borrower, then the caller who holds least, then the oldest account.
func (p *Pool) serveWaiters() {
	p.takeBackReserve()
	slices.SortStableFunc(p.waiting, func(x, y *waiter) int {
		a, b := x.account, y.account
		return cmp.Or(cmp.Compare(p.rank(a), p.rank(b)), cmp.Compare(a.place, b.place))
	})
	// A large charge never passes an earlier one that lacks room, which could otherwise wait for ever.
	blocked := false
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		a := w.account
		small := a.held+w.bytes <= smallBytes && p.fitsSmall(a.caller, w.bytes)
		if a.closed || (small || !blocked) && p.grant(a, w.bytes) {
			w.done <- nil
			return true
		}
		blocked = true
		return false
	})
	p.breakDeadlock()
}

func (p *Pool) rank(a *Account) int64 {
	if a == p.borrower {
		return -1
	}
	return p.held.byCaller[a.caller]
}

// takeBackReserve ends the loan once the borrower can do without it.
func (p *Pool) takeBackReserve() {
	a := p.borrower
	if a == nil || slices.ContainsFunc(p.waiting, func(w *waiter) bool { return w.account == a && !a.closed }) {
		return
	}
	if p.borrower = nil; a.held > smallBytes && !p.fitsLarge(a.caller, 0) {
		p.borrower = a
	}
}

// breakDeadlock refuses the last waiters in the queue if the borrower needs memory that they hold.
func (p *Pool) breakDeadlock() {
	if len(p.waiting) == 0 || p.waiting[0].account != p.borrower {
		return
	}
	room := p.accountLimit() - p.borrower.held - p.waiting[0].bytes
	counted := map[*Account]bool{p.borrower: true}
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		a := w.account
		if counted[a] {
			return false
		}
		if a.held > room {
			w.done <- &Error{}
			return true
		}
		counted[a], room = true, room-a.held
		return false
	})
}

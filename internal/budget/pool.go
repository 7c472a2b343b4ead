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
	// lastPlace is the latest place in the queue that an account was given.
	lastPlace uint64
	// freed is how much has been released since the waiters were last served.
	freed int64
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

// fitsShare reports whether the common part has room for n more bytes, under the rule for every shared limit.
func (p *Pool) fitsShare(caller string, n int64) bool {
	all, own := p.commonUse(caller)
	return all+n <= p.common && (caller == "" || all+n <= Ceiling(p.common, own+n))
}

// fitsSmall reports whether a charge leaves its account small, and fits the common part.
func (p *Pool) fitsSmall(a *Account, n int64) bool {
	return a.held+n <= smallBytes && p.fitsShare(a.caller, n)
}

// fitsCommon reports whether a charge of any size fits the common part. One caller leaves room for the large work of others.
func (p *Pool) fitsCommon(a *Account, n int64) bool {
	all, own := p.commonUse(a.caller)
	return p.fitsSmall(a, n) || all+n <= p.largeLimit() && (a.caller == "" || own+n <= p.common/2)
}

// fitsWithReserve reports whether a charge fits if its account has the reserve.
func (p *Pool) fitsWithReserve(a *Account, n int64) bool {
	beyond := a.held + n - p.reserve
	return beyond <= 0 || p.held.total-a.held+beyond <= p.largeLimit()
}

// fits reports whether a charge fits the part that its account uses.
func (p *Pool) fits(a *Account, n int64) bool {
	if a == p.borrower {
		return p.fitsWithReserve(a, n)
	}
	return p.fitsCommon(a, n)
}

// grant holds n more bytes for an account if they fit, and lends it the reserve if it needs that and can have it.
func (p *Pool) grant(a *Account, n int64) bool {
	if (p.borrower == nil || p.yieldsTo(a)) && !p.fitsCommon(a, n) {
		p.borrower = a
	}
	ok := p.fits(a, n)
	if ok {
		p.hold(a, n)
	}
	return ok
}

// yieldsTo reports whether the borrower must pass the reserve on to a reader, for whose message it may be waiting.
// What it holds then goes to the common part, which must keep some room for small calls.
func (p *Pool) yieldsTo(a *Account) bool {
	return a.reader && p.borrower != nil && p.borrower.awaitedReplies.Load() > 0 && p.held.total-a.held <= p.common*7/8
}

func (p *Pool) hold(a *Account, n int64) {
	a.held += n
	p.held.add(a.caller, n)
}

// admit holds callBytes for an account, if that leaves spare bytes of the common part free.
func (p *Pool) admit(a *Account, spare int64) bool {
	all, _ := p.commonUse(a.caller)
	ok := all+callBytes+spare <= p.common && p.fitsShare(a.caller, callBytes)
	if ok {
		a.admitted += callBytes
		p.hold(a, callBytes)
	}
	return ok
}

// request holds n bytes for an account, or else queues the charge and gives its waiter.
func (p *Pool) request(a *Account, n int64, mayWait bool) (*waiter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case a.closed:
		return nil, nil
	case a.held+n > p.accountLimit():
		return nil, &Error{Limit: p.accountLimit()}
	case p.fitsSmall(a, n):
		p.hold(a, n)
		return nil, nil
	}
	if a.place == 0 {
		p.lastPlace++
		a.place = p.lastPlace
	}
	first := len(p.waiting) == 0 || p.compareTurns(a, p.waiting[0].account) <= 0
	if (first || p.yieldsTo(a)) && p.grant(a, n) {
		return nil, nil
	}
	// Waiting costs what a call does, and so only so many can wait.
	if !mayWait || a.admitted == 0 && !p.admit(a, 0) {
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
	p.freed += n
	// One small call seldom frees enough to be worth a pass over the queue.
	if p.freed > smallBytes || a == p.borrower || len(p.waiting) > 0 && p.fits(p.waiting[0].account, p.waiting[0].bytes) {
		p.serveWaiters()
	}
}

// serveWaiters grants the waiting charges that fit, in turn, and refuses those that never will.
func (p *Pool) serveWaiters() {
	p.freed = 0
	p.takeBackReserve()
	slices.SortStableFunc(p.waiting, func(x, y *waiter) int { return p.compareTurns(x.account, y.account) })
	// A large charge never passes an earlier one that lacks room, which could otherwise wait for ever.
	blocked := false
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		a := w.account
		switch {
		case a.closed:
			w.done <- nil
		case a.held+w.bytes > p.accountLimit(): // since it asked, the account has grown or the pool has shrunk
			w.done <- &Error{Limit: p.accountLimit()}
		case (!blocked || p.fitsSmall(a, w.bytes) || p.yieldsTo(a)) && p.grant(a, w.bytes):
			w.done <- nil
		default:
			blocked = true
			return false
		}
		return true
	})
	p.breakDeadlock()
}

// compareTurns orders the queue: the borrower, then the caller who holds least, then the oldest account.
func (p *Pool) compareTurns(a, b *Account) int {
	return cmp.Or(cmp.Compare(p.rank(a), p.rank(b)), cmp.Compare(a.place, b.place))
}

func (p *Pool) rank(a *Account) int64 {
	if a == p.borrower {
		return -1
	}
	return p.held.byCaller[a.caller]
}

// takeBackReserve ends the loan once the borrower can do without it. One that waits for more keeps it.
func (p *Pool) takeBackReserve() {
	a := p.borrower
	if a == nil || slices.ContainsFunc(p.waiting, func(w *waiter) bool { return w.account == a && !a.closed }) {
		return
	}
	p.borrower = nil // so that fitsCommon counts all that it holds
	if !a.closed && !p.fitsCommon(a, 0) {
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

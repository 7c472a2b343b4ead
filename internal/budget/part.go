package budget

import "context"

// Part gives an account for one part of a call, such as a loop. It passes its charges and refunds on to a, and keeps
// their sum, so that the part can give back what it took. It is never admitted or closed.
func (a *Account) Part() *Account {
	if a == nil {
		return nil
	}
	return &Account{pool: a.pool, caller: a.caller, whole: a}
}

// Charged gives what a Part holds.
func (a *Account) Charged() int {
	if a == nil {
		return 0
	}
	return int(a.charged.Load())
}

// SetCharged charges or refunds a Part, so that it holds n bytes.
func (a *Account) SetCharged(ctx context.Context, n int) error {
	more := n - a.Charged()
	a.Refund(-more)
	return a.Charge(ctx, more)
}

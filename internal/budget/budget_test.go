package budget

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"mcpproxy/internal/protocol"
)

const mib = 1 << 20

// newPool has a reserve of 40 MiB and a common part of 60, of which large charges may use 45 and one caller's 30.
func newPool() *Pool {
	p := new(Pool)
	p.Resize(100 * mib)
	return p
}

// holding opens an account that holds n bytes.
func holding(t *testing.T, p *Pool, caller string, n int) *Account {
	t.Helper()
	a := p.Open(caller)
	if err := a.Charge(t.Context(), n); err != nil {
		t.Fatal(err)
	}
	return a
}

// startCharge charges in the background, and returns once that has ended or is waiting.
func startCharge(ctx context.Context, a *Account, n int) chan error {
	done := make(chan error, 1)
	go func() { done <- a.Charge(ctx, n) }()
	synctest.Wait()
	return done
}

func wantEmpty(t *testing.T, p *Pool) {
	t.Helper()
	if bytes, waiting := p.Usage(); bytes != 0 || waiting != 0 || len(p.held.byCaller) != 0 || p.borrower != nil {
		t.Errorf("the pool still has %d bytes, %d waiters, callers %v and borrower %v", bytes, waiting, p.held.byCaller, p.borrower)
	}
}

func TestOneCallerLeavesOthersTheirShare(t *testing.T) {
	var c Counter
	take := func(caller string) (n int) {
		for c.Acquire(caller, 4096) {
			n++
		}
		return n
	}
	if first, second, third := take("a"), take("b"), take("c"); first != 3584 || second != 32 || third != 32 {
		t.Errorf("three callers got %d, %d and %d", first, second, third)
	}
	if c.Release("b"); !c.Acquire("b", 4096) {
		t.Error("a place that was released is not free")
	}
	if rest := take(""); rest != 448 || c.Len() != 4096 {
		t.Errorf("the anonymous caller got %d, and all hold %d", rest, c.Len())
	}
}

func TestLargeWorkWaitsWhileSmallCallsGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		first, second, third := holding(t, p, "", 40*mib), holding(t, p, "", 40*mib), p.Open("")
		done := startCharge(t.Context(), third, 10*mib)
		small := holding(t, p, "", 100<<10)
		if len(done) > 0 || !small.Admit() {
			t.Fatal("the large charge did not wait, or the small call was refused")
		}
		first.Close()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		second.Close()
		third.Close()
		small.Close()
		wantEmpty(t, p)
	})
}

func TestAChargeEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		holding(t, p, "", 40*mib)
		holding(t, p, "", 40*mib)
		start := time.Now()
		busy, _ := errors.AsType[*Error](p.Open("").Charge(t.Context(), 10*mib))
		if busy == nil || busy.Public().RetryAfter() != "1" || time.Since(start) != maxWait {
			t.Errorf("got %v after %s", busy, time.Since(start))
		}
		ctx, cancel := context.WithCancel(t.Context())
		done := startCharge(ctx, p.Open(""), 10*mib)
		if cancel(); !errors.Is(<-done, context.Canceled) {
			t.Error("a cancelled charge gave another error")
		}
	})
}

func TestWhatCanNeverFitIsRefusedAtOnce(t *testing.T) {
	a := holding(t, newPool(), "a", 85*mib)
	err, _ := errors.AsType[*Error](a.Charge(t.Context(), mib))
	if err == nil || !strings.Contains(err.Error(), "85 MiB") || err.Public().RetryAfter() != "" {
		t.Errorf("got %v", err)
	}
}

func TestTheCallerWhoHoldsLeastGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		ordinary, _ := holding(t, p, "greedy", 30*mib), holding(t, p, "greedy", 40*mib)
		greedy := startCharge(t.Context(), p.Open("greedy"), 25*mib)
		holding(t, p, "modest", 10*mib) // in the room that one caller must leave
		other := startCharge(t.Context(), p.Open("other"), 25*mib)
		ordinary.Close()
		if synctest.Wait(); len(greedy) > 0 || len(other) == 0 {
			t.Errorf("%d of the greedy caller's charges ended, and %d of the other's", len(greedy), len(other))
		}
	})
}

func TestWaitersGiveWayToTheBorrower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		older, younger, borrower := holding(t, p, "", 20*mib), holding(t, p, "", 20*mib), holding(t, p, "", 40*mib)
		olderDone, youngerDone := startCharge(t.Context(), older, 30*mib), startCharge(t.Context(), younger, 30*mib)
		borrowerDone := startCharge(t.Context(), borrower, 20*mib)
		if len(youngerDone) == 0 || <-youngerDone == nil || len(olderDone) > 0 {
			t.Fatal("the younger waiter alone should have been refused")
		}
		younger.Close()
		err := <-borrowerDone
		borrower.Close()
		if err = errors.Join(err, <-olderDone); err != nil {
			t.Fatal(err)
		}
		older.Close()
		wantEmpty(t, p)
	})
}

func TestManySmallCallsStayWithinThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		var accounts []*Account
		for a := p.Open(""); a.Admit(); a = p.Open("") {
			accounts = append(accounts, a)
		}
		var calls sync.WaitGroup
		for _, a := range accounts {
			calls.Go(func() {
				defer a.Close()
				err := a.Charge(t.Context(), 200<<10)
				if held, _ := p.Usage(); err != nil || held > 100*mib {
					t.Errorf("got %v, with %d bytes held", err, held)
				}
				time.Sleep(10 * time.Millisecond)
			})
		}
		calls.Wait()
		wantEmpty(t, p)
	})
}

// Calls that each fit the reserve all finish, in whatever steps they charge, and never hold more than the pool together.
func TestCallsThatFitAllFinish(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			p := newPool()
			var calls sync.WaitGroup
			var held atomic.Int64
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			for i := range uint64(50) {
				calls.Go(func() {
					rng := rand.New(rand.NewPCG(seed, i))
					a, own := p.Open([]string{"", "a", "b"}[rng.IntN(3)]), 0
					defer a.Close()
					defer func() { held.Add(int64(-own)) }()
					a.Admit()
					for range 5 {
						n := freeBytes + 1 + rng.IntN(1<<(12+rng.IntN(12)))*9/10
						if err := a.Charge(ctx, n); err != nil {
							t.Errorf("seed %d: %v", seed, err)
							return
						}
						if own += n; held.Add(int64(n)) > 100*mib {
							t.Errorf("seed %d: calls hold %d bytes", seed, held.Load())
						}
						time.Sleep(time.Duration(rng.IntN(100)) * time.Millisecond)
						if rng.IntN(4) == 0 {
							own -= n
							held.Add(int64(-n))
							a.Refund(n)
						}
					}
				})
			}
			calls.Wait()
			wantEmpty(t, p)
		})
	}
}

func TestReadAll(t *testing.T) {
	large := strings.Repeat("x", 3*mib+1)
	for _, c := range []struct {
		body        string
		size, limit int64
		want        error
	}{
		{"abcd", 4, 4, nil}, {"abcd", -1, 4, nil}, {"", 0, 4, nil}, {"", -1, 4, nil}, {large, 3*mib + 1, 4 * mib, nil}, {large, -1, 4 * mib, nil},
		{"abcde", 5, 4, protocol.ErrTooLarge}, {"abcde", -1, 4, protocol.ErrTooLarge}, {large, -1, mib, protocol.ErrTooLarge},
		{"ab", 4, 4, io.ErrUnexpectedEOF}, {large, 4 * mib, 4 * mib, io.ErrUnexpectedEOF},
	} {
		p := newPool()
		got, err := p.Open("").ReadAll(t.Context(), strings.NewReader(c.body), c.size, c.limit)
		if !errors.Is(err, c.want) || err == nil && string(got) != c.body {
			t.Errorf("size %d, limit %d: got %d bytes, %v", c.size, c.limit, len(got), err)
		}
		if held, _ := p.Usage(); held > int64(len(got)) || held < int64(len(got))-freeBytes {
			t.Errorf("size %d, limit %d: %d bytes are charged for %d", c.size, c.limit, held, len(got))
		}
	}
	cut := io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := newPool().Open("").ReadAll(t.Context(), cut, -1, 4); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a body of unknown size that is cut short gave %v", err)
	}
}

func TestAPartGivesBackOnlyWhatItTook(t *testing.T) {
	p := newPool()
	whole := holding(t, p, "", 2*mib)
	part := whole.Part().Part()
	if err := errors.Join(part.Charge(t.Context(), 5*mib), part.SetCharged(t.Context(), mib)); err != nil {
		t.Fatal(err)
	}
	before, _ := p.Usage()
	part.RefundAll()
	if after, _ := p.Usage(); before != 3*mib || after != 2*mib {
		t.Errorf("the pool held %d bytes, and then %d", before, after)
	}
}

func TestTakenBytesBringTheReserveAlong(t *testing.T) {
	p := newPool()
	other, reader, call := holding(t, p, "", 45*mib), holding(t, p, "", 20*mib), p.Open("")
	taken := call.Take(reader, 30*mib)
	reader.Close()
	if err := call.TryCharge(20 * mib); taken != 20*mib || err != nil {
		t.Errorf("it took %d bytes, and then got %v", taken, err)
	}
	if err := p.Open("").TryCharge(mib); !Busy(err) {
		t.Errorf("a charge with no room gave %v", err)
	}
	other.Close()
	call.Close()
	wantEmpty(t, p)
}

// The members of a batch charge one account at once.
func TestAWaiterWhoseAccountHasOutgrownTheLimitIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		other, batch := holding(t, p, "", 40*mib), holding(t, p, "", 40*mib)
		first, second := startCharge(t.Context(), batch, 30*mib), startCharge(t.Context(), batch, 30*mib)
		bystander := startCharge(t.Context(), p.Open(""), mib)
		other.Close()
		synctest.Wait()
		if len(second) == 0 {
			t.Fatal("the batch waits for itself")
		}
		if err := <-second; !Refused(err) || Busy(err) {
			t.Errorf("the charge past the limit gave %v", err)
		}
		if err := errors.Join(<-first, <-bystander); err != nil {
			t.Error(err)
		}
	})
}

func TestSmallReleasesAddUpForWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		holding(t, p, "", 40*mib)
		borrower := holding(t, p, "", 40*mib)
		large, small := p.Open(""), p.Open("")
		large.Admit()
		small.Admit()
		var calls []*Account
		for a := p.Open(""); a.Admit(); a = p.Open("") {
			calls = append(calls, a)
		}
		largeDone, smallDone := startCharge(t.Context(), large, 30*mib), startCharge(t.Context(), small, 100<<10)
		for _, a := range calls {
			a.Close()
		}
		synctest.Wait()
		if len(largeDone) != 0 || len(smallDone) != 1 {
			t.Errorf("%d large and %d small charges ended", len(largeDone), len(smallDone))
		}
		borrower.Close()
	})
}

func TestTryChargeHasItsCallersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool()
		first, _ := holding(t, p, "greedy", 30*mib), holding(t, p, "greedy", 40*mib)
		startCharge(t.Context(), p.Open("greedy"), 25*mib)
		if err := p.Open("modest").TryCharge(mib); err != nil {
			t.Error(err)
		}
		first.Close()
	})
}

func TestStreamsLeaveRoomForCalls(t *testing.T) {
	p := newPool()
	count := func(admit func(*Account) bool) (n int) {
		for admit(p.Open("")) {
			n++
		}
		return n
	}
	if streams, calls := count((*Account).AdmitStream), count((*Account).Admit); streams != 1800 || calls != 120 {
		t.Errorf("%d streams were admitted, and then %d calls", streams, calls)
	}
}

func TestAnAccountThatRefundsEveryChargeHoldsNothing(t *testing.T) {
	p := newPool()
	a := holding(t, p, "", 10<<10)
	for _, step := range []struct{ charge, refund int }{{20 << 10, 30 << 10}, {10 << 10, 10 << 10}} {
		if err := a.Charge(t.Context(), step.charge); err != nil {
			t.Fatal(err)
		}
		a.Refund(step.refund)
		wantEmpty(t, p)
	}
}

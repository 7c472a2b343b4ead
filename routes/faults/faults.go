// Package faults delays, drops, fails or refuses calls on purpose, so that clients can be tried against that.
package faults

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Faults says what to inject. The zero value injects nothing.
type Faults struct {
	// Shortest and Longest are the ends of the delay.
	Shortest, Longest time.Duration
	// DropRate is the share of calls that get no answer, and ErrorRate the share of the others that fail.
	DropRate, ErrorRate float64
	// Refusal, unless nil, makes each failure a refusal at the HTTP level.
	Refusal *protocol.Refusal
}

// Of gives the faults that a config declares, less their error, which may have expressions.
func Of(decl *config.Faults) Faults {
	f := Faults{Shortest: decl.Shortest, Longest: decl.Longest, DropRate: decl.DropRate, ErrorRate: decl.ErrorRate}
	if decl.HTTPStatus != 0 {
		f.Refusal = &protocol.Refusal{Status: decl.HTTPStatus}
	}
	if f.Refusal != nil && decl.Has("retry_after") {
		f.Refusal.RetryAfter = new(int(math.Ceil(decl.RetryAfter.Seconds())))
	}
	return f
}

// Inject delays one call, and gives the error that ends it, or nil if it may go on. Custom is what a call that fails
// gets, or nil for the default. A code of 0 in it is the default too.
func (f Faults) Inject(ctx context.Context, clock engine.Clock, rng *rand.Rand, custom *protocol.Error) error {
	fails, err := f.Draw(ctx, clock, rng)
	if fails {
		return f.Failure(custom)
	}
	return err
}

// Draw delays one call, and reports whether it is to fail. The error for one that is dropped is engine.ErrDropped.
func (f Faults) Draw(ctx context.Context, clock engine.Clock, rng *rand.Rand) (fails bool, err error) {
	delay := f.Shortest + time.Duration(rng.Int64N(int64(f.Longest-f.Shortest)+1))
	dropped, fails := rng.Float64() < f.DropRate, rng.Float64() < f.ErrorRate
	if err := clock.Sleep(ctx, delay); err != nil {
		return false, err
	}
	if dropped {
		return false, engine.ErrDropped
	}
	return fails, nil
}

// Failure gives the error of a call that is to fail. Custom is as for Inject.
func (f Faults) Failure(custom *protocol.Error) *engine.Failure {
	if f.Refusal == nil {
		public := *cmp.Or(custom, protocol.Errorf(protocol.CodeUnavailable, "A fault was injected"))
		public.Code = cmp.Or(public.Code, protocol.CodeFailed)
		return &engine.Failure{Public: &public, ToolError: true, Deliberate: true}
	}
	status := f.Refusal.Status
	public := *cmp.Or(custom, protocol.Errorf(status, "%s", strings.TrimSpace(http.StatusText(status)+" (a fault was injected)")))
	public.Code, public.Refusal = cmp.Or(public.Code, status), f.Refusal
	// A client that can't get the header finds the pause where a rate limit's error has it.
	if data, err := protocol.ParseObject(public.Data); f.Refusal.RetryAfter != nil && (public.Data == nil || err == nil) {
		public.Data = data.With(protocol.RetryAfterKey, protocol.Int(*f.Refusal.RetryAfter)).Raw()
	}
	return &engine.Failure{Public: &public, Deliberate: true}
}

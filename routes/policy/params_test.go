package policy

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
)

// slowClock notes each timeout, and lets a minute pass under it.
type slowClock struct {
	engine.RealClock
	timeouts []time.Duration
}

func (c *slowClock) Now() time.Time { return time.Unix(int64(60*len(c.timeouts)), 0) }

func (c *slowClock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	c.timeouts = append(c.timeouts, d)
	return context.WithCancel(ctx)
}

func TestParamsAndStepsShareOneTimeout(t *testing.T) {
	rules, err := schema.CompileForeign(protocol.Raw(`{"type":"object"}`))
	if err != nil {
		t.Fatal(err)
	}
	clock := &slowClock{}
	inv := engine.NewInvocation(&engine.Env{Services: engine.Services{Clock: clock}}, &engine.Request{}, &engine.Callee{
		Timeout: 10 * time.Minute,
		Format:  func(context.Context, *engine.Return, string) (engine.Result, error) { return engine.Result{}, nil },
	}, "a/b")
	inv.Input.Raw = protocol.Raw(`{"text":"` + strings.Repeat("a", largeParams) + `"}`)
	run := func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
		return engine.Run(ctx, &engine.Program{}, inv)
	}
	_, err = Chain(run, LargeParams(rules, nil), Params(rules, nil))(t.Context(), inv)
	if want := []time.Duration{10 * time.Minute, 9 * time.Minute, 8 * time.Minute}; err != nil || !slices.Equal(clock.timeouts, want) {
		t.Errorf("got %v and %v, want %v", clock.timeouts, err, want)
	}
}

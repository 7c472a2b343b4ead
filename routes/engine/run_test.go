package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// newEnv has no upstreams, and of a config only its limits.
func newEnv(t *testing.T) *engine.Env {
	memory := store.NewMemory(time.Now)
	t.Cleanup(func() { _ = memory.Close() })
	cfg := &config.Config{Server: config.Server{Limits: config.Limits{Memory: 1 << 30, AskWait: time.Minute}}}
	return &engine.Env{
		Services: engine.Services{Store: memory, Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{}},
		Config:   cfg, Spaces: engine.OpenSpaces(memory, &cfg.Server.Limits),
	}
}

func newInvocation(env *engine.Env) *engine.Invocation {
	return engine.NewInvocation(env, &engine.Request{}, &engine.Callee{Format: bareValue}, "")
}

func bareValue(_ context.Context, a *engine.Return, _ string) (engine.Result, error) {
	return engine.Result{Value: a.Value}, nil
}

func gives(name string, v any) *engine.Step {
	return &engine.Step{As: name, Do: func(*engine.Runner) (any, error) { return v, nil }}
}

func answersWith(names ...string) *engine.Step {
	return &engine.Step{Do: func(r *engine.Runner) (any, error) {
		values := make([]any, len(names))
		for i, name := range names {
			values[i] = r.Scope.Get(name)
		}
		return nil, &engine.Return{Value: values, HasValue: true}
	}}
}

func wantValue(t *testing.T, result engine.Result, err error, want string) {
	t.Helper()
	if got, _ := protocol.Marshal(result.Value); err != nil || string(got) != want {
		t.Errorf("got %s and error %v, want %s", got, err, want)
	}
}

func TestAProgramRunsWithNoTableRouteOrRequest(t *testing.T) {
	unreached := &engine.Step{Do: func(*engine.Runner) (any, error) { return nil, errors.New("a step ran after the answer") }}
	program := &engine.Program{Steps: []*engine.Step{gives("a", 1), gives("b", "two"), answersWith("a", "b"), unreached}}
	result, err := engine.Run(t.Context(), program, newInvocation(newEnv(t)))
	wantValue(t, result, err, `[1,"two"]`)
}

func TestOnErrorRunsAfterATimeout(t *testing.T) {
	waits := &engine.Step{Do: func(r *engine.Runner) (any, error) { return nil, r.Clock.Sleep(r.Ctx, time.Hour) }}
	program := &engine.Program{Steps: []*engine.Step{waits}, OnError: []*engine.Step{answersWith("error")}}
	inv := engine.NewInvocation(newEnv(t), &engine.Request{}, &engine.Callee{Timeout: time.Millisecond, Format: bareValue}, "job")
	result, err := engine.Run(t.Context(), program, inv)
	wantValue(t, result, err, `[{"code":504,"data":null,"message":"job timed out after 1ms"}]`)
}

func TestARunResumesInsideANestedStepOnce(t *testing.T) {
	var ran []string
	logs := func(name string) *engine.Step {
		return &engine.Step{Do: func(*engine.Runner) (any, error) { ran = append(ran, name); return nil, nil }}
	}
	suspends := &engine.Step{
		As: "own",
		Do: func(r *engine.Runner) (any, error) {
			return nil, r.Suspend(&engine.Suspension{State: engine.State{Own: protocol.Raw("7")}}, []string{"kept"})
		},
		Resume: func(r *engine.Runner, state *engine.State) (any, error) { return string(state.Own), r.Spend(state) },
	}
	inner := []*engine.Step{logs("before"), suspends, logs("after")}
	outer := &engine.Step{
		Do:     func(r *engine.Runner) (any, error) { return r.Steps(inner) },
		Resume: func(r *engine.Runner, state *engine.State) (any, error) { return r.ResumeSteps(inner, state) },
	}
	program := &engine.Program{Steps: []*engine.Step{gives("kept", "k"), gives("lost", "l"), outer, answersWith("kept", "lost", "own")}}

	env := newEnv(t)
	_, err := engine.Run(t.Context(), program, newInvocation(env))
	asked, ok := errors.AsType[*engine.Suspension](err)
	if !ok {
		t.Fatalf("got the error %v, want a suspension", err)
	}
	first, err := newInvocation(env).Pending(t.Context(), asked)
	if err != nil {
		t.Fatal(err)
	}
	resume := func() (_ engine.Result, err error) {
		inv := newInvocation(env)
		if inv.Resumed, err = inv.Unseal(t.Context(), first.Pending.State); err != nil {
			t.Fatal(err)
		}
		return engine.Run(t.Context(), program, inv)
	}
	result, err := resume()
	wantValue(t, result, err, `["k",null,"7"]`)
	if _, err := resume(); err == nil {
		t.Error("a state was good for a second use")
	}
	if want := []string{"before", "after"}; !slices.Equal(ran, want) {
		t.Errorf("ran %v, want %v", ran, want)
	}
}

func TestAKeptReplyCountsWithItsMetaAgainstTheSizeOfAState(t *testing.T) {
	last := &engine.Reply{Kind: protocol.Tool, Meta: protocol.Object{}.WithText("large", strings.Repeat("x", 64<<10))}
	suspends := &engine.Step{Do: func(r *engine.Runner) (any, error) {
		return nil, r.Suspend(&engine.Suspension{State: engine.State{Last: last}}, nil)
	}}
	_, err := engine.Run(t.Context(), &engine.Program{Steps: []*engine.Step{suspends}}, newInvocation(newEnv(t)))
	if err == nil || !strings.Contains(err.Error(), "may take 65536") {
		t.Errorf("got error %v, want the state refused for its size", err)
	}
}

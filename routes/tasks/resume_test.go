package tasks_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

// program writes a random config. Each request has a path of its own, in each round of the loops around it, and each
// step's outcome is part of the result.
type program struct {
	rng   *rand.Rand
	count int
	// flows and tools are those that its steps call.
	flows, tools []string
}

// steps gives a list, and an expression for their outcomes. At is an expression for the round that they are in.
func (p *program) steps(at string, depth int) (list, outcomes string) {
	var steps, names []string
	for range 1 + p.rng.IntN(3) {
		step, name := p.step(at, depth)
		steps, names = append(steps, step), append(names, name)
	}
	return strings.Join(steps, ", "), "[" + strings.Join(names, ", ") + "]"
}

func (p *program) step(at string, depth int) (step, outcome string) {
	p.count++
	name, kinds := fmt.Sprint("s", p.count), 13
	if depth == 0 {
		kinds = 6
	}
	request := func(method, prefix string) string {
		return fmt.Sprintf(`http: {upstream: api, method: %s, path: "/%s/%s/${{ %s }}"}`, method, prefix, name, at)
	}
	named := func(action string) string { return fmt.Sprintf("{%s, as: %s}", action, name) }
	kind := p.rng.IntN(kinds)
	switch kind {
	case 0, 1:
		return named(request("POST", "json")), name + ".body"
	case 2:
		return named(request([]string{"GET", "PUT"}[p.rng.IntN(2)], "json")), name + ".body"
	case 3:
		return named(request("POST", "bytes")), "toBase64(" + name + ".body)"
	case 4:
		return named("sleep: " + []string{"30ms", "1s"}[p.rng.IntN(2)]), name
	case 5:
		return named(fmt.Sprintf(`state: {incr: "%s/${{ %s }}"}`, name, at)), name
	case 6, 7:
		inner, outcomes := p.steps(fmt.Sprintf(`%s + string(%s_i)`, at, name), depth-1)
		if p.rng.IntN(2) == 0 { // or else a round's outcome is that of its last step
			inner += fmt.Sprintf(`, {let: {%s_all: "${{ %s }}"}}`, name, outcomes)
		}
		return named(fmt.Sprintf(`each: {in: [1, 2, 3], name: %s_i, concurrency: %d, steps: [%s]}`, name, kind-5, inner)), name
	case 8:
		inner, outcomes := p.steps(fmt.Sprintf(`params.at + string(%s_n)`, name), depth-1)
		return p.callFlow(name, at, fmt.Sprintf(`steps: [{let: {%[1]s_n: 0}}, {repeat: {steps: [{let: {%[1]s_n: "${{ %[1]s_n + 1 }}"}}, %s, {let: {all: "${{ %s }}"}}],`+
			` until: %[1]s_n == 2, every: 1s}, as: rounds}], respond: "${{ rounds }}"`, name, inner, outcomes)), name
	case 9:
		first, a := p.step(at, depth-1)
		second, b := p.step(at, depth-1)
		return named(fmt.Sprintf("parallel: [%s, %s]", first, second)), fmt.Sprintf("[%s, %s, %s]", name, a, b)
	}
	inner, outcomes := p.steps("params.at", depth-1)
	post := func(prefix string) string {
		return fmt.Sprintf(`http: {upstream: api, method: POST, path: "/%s/%s/${{ params.at }}"}`, prefix, name)
	}
	switch kind {
	case 10:
		return p.callFlow(name, at, fmt.Sprintf(`steps: [%s, {%s}, {sleep: 1s}]`, inner, post("passed"))), name
	case 11:
		return p.callFlow(name, at, fmt.Sprintf(`steps: [%s], %s, on_error: [{%s}, {sleep: 1s}, {respond: "${{ [error.code, response.body, %s] }}"}]`,
			inner, post("broken"), post("undo"), outcomes)), name
	}
	p.tools = append(p.tools, fmt.Sprintf(`  %s: {timeout: 1h, params: {at: string}, before: [{%s}], steps: [%s], respond: {v: "${{ %s }}"},`+
		` after: [{%s}, {sleep: 1s}, {respond: "${{ [result] }}"}]}`, name, post("before"), inner, outcomes, post("after")))
	return named(fmt.Sprintf(`call: {tool: %s, params: {at: "${{ %s }}"}}`, name, at)), name
}

func (p *program) callFlow(name, at, body string) (step string) {
	p.flows = append(p.flows, fmt.Sprintf("  %s: {params: {at: string}, %s}", name, body))
	return fmt.Sprintf(`{call: {flow: %s, params: {at: "${{ %s }}"}}, as: %[1]s}`, name, at)
}

// config has the same steps as the task "job" and the ordinary tool "plain".
func (p *program) config() string {
	steps, outcomes := p.steps("'r'", 3)
	body := fmt.Sprintf(`steps: [%s], respond: {all: "${{ %s }}"}, after: [{http: {upstream: api, method: POST, path: /audit}}]`, steps, outcomes)
	return fmt.Sprintf("flows:\n%s\ntools:\n%s\n  job: {task: true, %s}\n  plain: {timeout: 1h, %[3]s}\n", strings.Join(p.flows, "\n"), strings.Join(p.tools, "\n"), body)
}

// TestATaskGoesOnFromAnyMoment interrupts random programs at random moments. A task must end as an ordinary call of the
// same steps does, with the same POSTs, unless one was under way when its process died.
func TestATaskGoesOnFromAnyMoment(t *testing.T) {
	endings := map[string]int{}
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 14))
		config := (&program{rng: rng}).config()
		plan := compile(t, config)
		synctest.Test(t, func(t *testing.T) {
			w, start := newWorld(t), time.Now()
			want := w.start(t, plan).serve(t, protocol.Tool, "plain", nil).Get("structuredContent")
			took := time.Since(start)
			for trial := range 6 {
				endings[interrupt(t, rng, plan, took, trial%2 == 0, want, w.sent("POST"))]++
				if t.Failed() {
					t.Fatalf("seed %d, trial %d:\n%s", seed, trial, config)
				}
			}
		})
	}
	if endings["completed"] < 200 || endings["failed"] < 25 {
		t.Errorf("the tasks ended %v, want many of each", endings)
	}
}

// interrupt runs a task through three processes that are each killed or stopped, and a fourth, and gives its status.
func interrupt(t *testing.T, rng *rand.Rand, plan *routes.Plan, took time.Duration, kills bool, want protocol.Raw, wantPosts map[string]int) string {
	w := newWorld(t)
	p := w.start(t, plan)
	id, unknown := p.startTask(t), false
	for range 3 {
		// The odd nanosecond keeps it from the moments at which requests begin and end.
		time.Sleep(time.Duration(rng.Int64N(int64(took/2/time.Millisecond)+1))*time.Millisecond + 1)
		if kills {
			unknown = p.kill() || unknown
		} else {
			p.tasks.Close(time.Minute)
		}
		p = w.start(t, plan)
		for waited := time.Now(); p.tasks.Running() == 0 && p.aboutTask(t, protocol.MethodGetTask, id).Text("status") == "working"; time.Sleep(10 * time.Millisecond) {
			if time.Since(waited) > 15*time.Second {
				t.Fatal("no process took the task over within 15 s")
			}
		}
	}
	task, posts := p.await(t, id), w.sent("POST")
	if unknown {
		wantTask(t, task, "failed", "outcome unknown")
		maps.DeleteFunc(posts, func(path string, n int) bool { return n == wantPosts[path] })
		wantPosts = nil
	} else if got := task.Object("result").Get("structuredContent"); !protocol.Equal(got, want) {
		t.Errorf("got %s\nwant %s", task.Raw(), want)
	}
	if !maps.Equal(posts, wantPosts) {
		t.Errorf("the POSTs were %v\nwant %v", posts, wantPosts)
	}
	if n, _ := engine.OpenSpaces(w.store, &plan.Config.Server.Limits).TaskValues.Len(t.Context()); n > 0 {
		t.Errorf("%d large values are left in the store", n)
	}
	return task.Text("status")
}

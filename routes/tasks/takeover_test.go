package tasks_test

import (
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

const jobConfig = `
flows:
  wait:
    steps: [{state: {wait: done}, as: done}]
    respond: ${{ done }}
    on_cancel: [{http: {upstream: api, method: POST, path: /inner-undo}}]
tools:
  job:
    task: {ttl: 2h}
    steps:
      - {http: {upstream: api, method: POST, path: /the-secret-of-a-job}, as: made}
      - {call: wait, as: done}
    respond: {made: "${{ made.body.path }}", done: "${{ done }}"}
    on_error: [{http: {upstream: api, method: POST, path: /failed}}]
    on_cancel: [{http: {upstream: api, method: POST, path: "/undo/${{ made.status }}"}}]
  finish: {steps: [{state: {set: done, value: 7}}], respond: {}}
`

// eachFate runs a test on a task that waits: in its first process, and in one that took it over after a kill.
func eachFate(t *testing.T, test func(t *testing.T, p *process, id string)) {
	plan := compile(t, jobConfig)
	for name, killed := range map[string]bool{"in its process": false, "after a kill": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newWorld(t).start(t, plan)
				id := p.startTask(t)
				time.Sleep(time.Minute)
				if killed {
					p.kill()
					p = p.start(t, plan)
				}
				test(t, p, id)
			})
		})
	}
}

func (w *world) wantPosts(t *testing.T, paths ...string) {
	t.Helper()
	want := map[string]int{"/the-secret-of-a-job": 1}
	for _, path := range paths {
		want[path]++
	}
	if got := w.sent("POST"); !maps.Equal(got, want) {
		t.Errorf("the POSTs were %v, want %v", got, want)
	}
}

func TestAWaitingTaskIsWoken(t *testing.T) {
	eachFate(t, func(t *testing.T, p *process, id string) {
		p.serve(t, protocol.Tool, "finish", nil)
		wantTask(t, p.await(t, id), "completed", `"done":7`)
		p.wantPosts(t)
	})
}

func TestCancelCleansUpInEachFlow(t *testing.T) {
	eachFate(t, func(t *testing.T, p *process, id string) {
		p.aboutTask(t, protocol.MethodCancelTask, id)
		wantTask(t, p.await(t, id), "cancelled")
		p.wantPosts(t, "/inner-undo", "/undo/200")
	})
}

func TestTheTimeoutCountsFromTheStart(t *testing.T) {
	eachFate(t, func(t *testing.T, p *process, id string) {
		start := time.Now()
		wantTask(t, p.await(t, id), "completed", `"isError":true`, "timed out after 1h")
		if took := time.Since(start).Round(time.Minute); took != 59*time.Minute {
			t.Errorf("it took %s more, want 59m", took)
		}
		p.wantPosts(t, "/failed")
	})
}

func TestAChangedToolFailsOnlyATaskThatMustResume(t *testing.T) {
	changed := compile(t, strings.Replace(jobConfig, "/inner-undo", "/other", 1))
	eachFate(t, func(t *testing.T, p *process, id string) {
		stays := p.tasks.Running() == 1
		p.load(changed)
		p.serve(t, protocol.Tool, "finish", nil)
		if stays {
			wantTask(t, p.await(t, id), "completed", `"done":7`)
		} else {
			wantTask(t, p.await(t, id), "failed", "have changed in the config")
		}
	})
}

func TestOnlyOneOfTwoWorkersGoesOn(t *testing.T) {
	plan := compile(t, `
tools:
  job: {task: true, steps: [{sleep: 1m}, {http: {upstream: api, method: POST, path: /the-secret-of-a-job}}], respond: {}}`)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		first, second := w.start(t, plan), w.start(t, plan)
		id := first.startTask(t)
		time.Sleep(time.Second)
		first.cutOff.Store(true)
		time.Sleep(30 * time.Second)
		first.cutOff.Store(false)
		if second.tasks.Running() != 1 {
			t.Fatal("the second process did not take over")
		}
		wantTask(t, second.await(t, id), "completed")
		w.wantPosts(t)
		time.Sleep(time.Second)
		if n := first.tasks.Running(); n != 0 {
			t.Errorf("the first process still has %d tasks", n)
		}
	})
}

func TestTasksOutlastAnOutageOfTheStore(t *testing.T) {
	plan := compile(t, jobConfig)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		first, second := w.start(t, plan), w.start(t, plan)
		id := first.startTask(t)
		time.Sleep(requestTime / 2)
		first.cutOff.Store(true)
		second.cutOff.Store(true)
		time.Sleep(time.Minute)
		first.cutOff.Store(false)
		second.cutOff.Store(false)
		time.Sleep(time.Minute)
		if n := second.tasks.Running(); n != 0 {
			t.Errorf("the second process took %d tasks from one that is alive", n)
		}
		second.serve(t, protocol.Tool, "finish", nil)
		wantTask(t, second.await(t, id), "completed", `"done":7`)
		w.wantPosts(t)
	})
}

func TestARepeatedRequestHasTheSameRandomValues(t *testing.T) {
	plan := compile(t, `tools: {job: {task: true, http: {upstream: api, method: POST, idempotent: true, path: "/${{ uuid() }}"}}}`)
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(t, plan)
		id := p.startTask(t)
		time.Sleep(requestTime / 2)
		p.kill()
		path := p.start(t, plan).await(t, id).Object("result").Object("structuredContent").Text("path")
		if got := p.sent("POST"); !maps.Equal(got, map[string]int{path: 2}) {
			t.Errorf("the POSTs were %v, want two of %q", got, path)
		}
	})
}

func TestATokenThatOnlyTheFirstProcessKnewStaysMasked(t *testing.T) {
	plan := compile(t, jobConfig)
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(t, plan)
		p.masker.Obtained("login", mask.Credentials{Secrets: []string{"the-secret-of-a-job"}})
		id := p.startTask(t)
		time.Sleep(time.Second)
		p.kill()
		p = p.start(t, plan)
		p.serve(t, protocol.Tool, "finish", nil)
		wantTask(t, p.await(t, id), "completed", `"made":"/`+mask.Stars+`"`)
	})
}

func TestATaskThatOutlivesItsTTLIsCancelled(t *testing.T) {
	plan := compile(t, strings.Replace(jobConfig, "ttl: 2h", "ttl: 10m", 1))
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(t, plan)
		p.startTask(t)
		time.Sleep(10*time.Minute + time.Second)
		p.wantPosts(t, "/inner-undo", "/undo/200")
		if n := p.tasks.Running(); n != 0 {
			t.Errorf("%d tasks are left", n)
		}
	})
}

func TestATakeoverOutlastsALostReplyOfTheStore(t *testing.T) {
	plan := compile(t, jobConfig)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		first, second := w.start(t, plan), w.start(t, plan)
		id := first.startTask(t)
		time.Sleep(time.Second)
		second.loseReply.Store(true)
		first.kill()
		time.Sleep(time.Minute)
		second.serve(t, protocol.Tool, "finish", nil)
		wantTask(t, second.await(t, id), "completed", `"done":7`)
		w.wantPosts(t)
	})
}

func TestAWorkerTakesBackATaskThatItLost(t *testing.T) {
	plan := compile(t, jobConfig)
	// The store comes back at each moment between two ticks, so that the old run finds out before the new one begins, or after.
	for delay := time.Duration(0); delay < 2*time.Second; delay += 130 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			first := w.start(t, plan)
			id := first.startTask(t)
			time.Sleep(1100 * time.Millisecond)
			second := w.start(t, plan)
			first.cutOff.Store(true)
			time.Sleep(30 * time.Second)
			second.tasks.Close(time.Minute)
			time.Sleep(delay)
			first.cutOff.Store(false)
			time.Sleep(time.Minute)
			first.kill()
			third := w.start(t, plan)
			third.serve(t, protocol.Tool, "finish", nil)
			wantTask(t, third.await(t, id), "completed", `"done":7`)
		})
	}
}

func TestATaskOverALoweredLimitCanBeTakenOverAndCancelled(t *testing.T) {
	plan, lowered := compile(t, jobConfig), compile(t, "server: {limits: {task_bytes: 200}}"+jobConfig)
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(t, plan)
		id := p.startTask(t)
		time.Sleep(time.Second)
		p.kill()
		p = p.start(t, lowered)
		p.aboutTask(t, protocol.MethodCancelTask, id)
		wantTask(t, p.await(t, id), "cancelled")
	})
}

func TestAnswersThatWereStoredReachTheWorkerThoughTheirRequestFailed(t *testing.T) {
	plan := compile(t, `
tools:
  job:
    task: true
    steps: [{ask: {sure: {method: elicitation/create, params: {message: "Sure?", requestedSchema: {type: object, properties: {}}}}}}]
    respond: Done.`)
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(t, plan)
		id := p.startTask(t)
		wantTask(t, p.await(t, id), "input_required")
		p.loseReply.Store(true)
		table := p.tables.Peek()
		params := protocol.Object{}.WithText("taskId", id).With(protocol.ParamAnswers, protocol.Raw(`{"sure.1":{"action":"accept","content":{}}}`))
		if _, problem := table.Serve(t.Context(), table.Request(protocol.Method, "tasks/update", params)); problem == nil {
			t.Fatal("the update did not fail")
		}
		wantTask(t, p.await(t, id), "completed", "Done.")
	})
}

func TestATaskGoesOnUnderAnyChangeButOfItsSteps(t *testing.T) {
	plan := compile(t, jobConfig)
	edited := compile(t, strings.Replace(jobConfig, "task: {ttl: 2h}", "task: true\n    description: New\n    timeout: 2h", 1)+"rules: [{rate_limit: {requests: 9, per: 1s}}]")
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t).start(t, plan)
		id := p.startTask(t)
		time.Sleep(time.Second)
		p.tasks.Close(time.Minute)
		p = p.start(t, edited)
		p.serve(t, protocol.Tool, "finish", nil)
		wantTask(t, p.await(t, id), "completed", `"done":7`)
	})
}

func TestAProcessThatLacksTheToolLeavesItsTaskForAWhile(t *testing.T) {
	plan, other := compile(t, jobConfig), compile(t, "tools: {other: {task: true, respond: 1}}")
	for away, status := range map[time.Duration]string{30 * time.Second: "completed", 2 * time.Minute: "failed"} {
		synctest.Test(t, func(t *testing.T) {
			p := newWorld(t).start(t, plan)
			p.start(t, other)
			id := p.startTask(t)
			time.Sleep(time.Second)
			p.tasks.Close(time.Minute)
			time.Sleep(away)
			p = p.start(t, plan)
			p.serve(t, protocol.Tool, "finish", nil)
			wantTask(t, p.await(t, id), status)
		})
	}
}

func TestACancelWaitsForTheReplyToAPost(t *testing.T) {
	for path, want := range map[string]string{
		"/quick":  `"The task was cancelled"`,
		"/silent": `"The task was cancelled, with the outcome of a POST to upstream api unknown; its on_cancel failed"`,
	} {
		plan := compile(t, `
tools:
  job:
    task: true
    steps: [{http: {upstream: api, method: POST, path: `+path+`}, as: made}, {http: {upstream: api, method: POST, path: /next}}]
    on_cancel: [{http: {upstream: api, method: DELETE, path: "/${{ made.status }}"}}]`)
		synctest.Test(t, func(t *testing.T) {
			p := newWorld(t).start(t, plan)
			id := p.startTask(t)
			time.Sleep(requestTime / 2)
			p.aboutTask(t, protocol.MethodCancelTask, id)
			wantTask(t, p.await(t, id), "cancelled", want)
			if posts, deletes := p.sent("POST"), p.sent("DELETE"); len(posts) != 1 || (deletes["/200"] == 1) != (path == "/quick") {
				t.Errorf("the POSTs were %v, and the DELETEs %v", posts, deletes)
			}
		})
	}
}

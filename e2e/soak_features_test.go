package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const soakHookToken = "soak-token-of-the-sender"

// These are for the soak's tasks, sandboxes and triggers. What they store expires, so that only a leak stays.
const (
	soakFeatureMethods = `
  signed/me: {http: {upstream: signed, path: /me}}
  local/ticks: {steps: [{state: {get: ticks, shared: true}, as: n}], respond: {n: "${{ n ?? 0 }}"}}
  mocked/count: {steps: [{state: {incr: calls}, as: n}], respond: {n: "${{ n }}"}}`
	soakFeatureTools = `
  job:
    task: {wait: 10ms, ttl: 20s}
    result: {tag: string, owner: string}
    steps: [{state: {wait: "done/${{ params.tag }}", shared: true}, as: tag}]
    respond: {tag: "${{ tag }}", owner: "${{ caller.id }}"}`
	soakTriggers = `
triggers:
  done:
    webhook: {bearer: ` + soakHookToken + `}
    steps: [{state: {set: "done/${{ params.tag }}", value: "${{ params.tag }}", shared: true, ttl: 20s}}]
    respond: {tag: "${{ params.tag }}"}
  tick: {every: 1s, steps: [{state: {incr: ticks, shared: true}}]}
`
)

// runTask starts a task that waits for a webhook. It then sends that, or every third time cancels the task.
func (v *soakClient) runTask(turn int) {
	defer v.leave()
	tag := v.tag()
	var started struct {
		StructuredContent struct {
			ID string `json:"task_id"`
		}
	}
	must(v.t, json.Unmarshal(v.tool("job", tagged(tag)).wantResult(v.t, `{"structuredContent":{"status":"working"}}`).Result, &started))
	task := fmt.Sprintf(`{"task_id":%q}`, started.StructuredContent.ID)
	if turn%3 == 0 {
		wantText(v.t, string(v.tool("cancel_task", task).Result), "ancelled")
		v.soak.count("tasks cancelled")
		return
	}
	sender := (&proxy{URL: strings.TrimSuffix(v.soak.URL, "/mcp") + "/hooks/done", HTTP: v.http.HTTP}).dial(v.t, legacy)
	sender.Header.Set("Authorization", "Bearer "+soakHookToken)
	wantJSON(v.t, []byte(sender.send(tagged(tag)).reply(v.t).Body), tagged(tag))
	var outcome reply
	waitUntil(v.t, "a task's end", func() bool {
		outcome = v.tool("get_task", task)
		return !strings.Contains(string(outcome.Result), `"working"`)
	})
	wantText(v.t, string(outcome.Result), fmt.Sprintf(`"tag":%q`, tag), fmt.Sprintf(`"owner":%q`, v.name))
	v.soak.count("tasks ended by a webhook")
}

// useSandbox wants a new sandbox's own stub, state and calls. Every other one is left to expire.
func (v *soakClient) useSandbox(turn int) {
	defer v.leave()
	name, admin := v.tag(), v.soak.operator(v.t)
	admin.via.Transport = v.http.HTTP
	admin.put(name, fmt.Sprintf(`{"stubs":[{"route":"mocked/count","respond":%s,"times":1}],"state":{"calls":%d}}`, tagged(name), turn))
	v.Header.Set("Mock-Sandbox", name)
	v.call("mocked/count", `{}`).wantResult(v.t, tagged(name))
	v.call("mocked/count", `{}`).wantResult(v.t, fmt.Sprintf(`{"n":%d}`, turn+1))
	admin.want("/api/calls?sandbox="+name, `{"count":2}`)
	if turn%2 == 0 {
		admin.do("DELETE /api/sandboxes/"+name, "", http.StatusNoContent)
	}
	v.soak.count("sandboxes")
}

// signIn runs login for a caller, who is then another person to the upstream.
func (s *soak) signIn(t *testing.T, caller string) {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.expectLog(t, "reloaded", func() { s.replace(t, configName, s.config()) }) // login can't use a broken one
	runSigningIn(t, s.shared, "login", "signed", "--caller", caller).wantExit(t, 0)
	s.people.Store(caller, fmt.Sprintf(`{"person":"person%d read"}`, s.hosted.snapshot().signIns))
	s.count("sign-ins")
}

// useSignIns wants each caller's own token, which is renewed every second or so. Now and then one signs in again.
func (s *soak) useSignIns(t *testing.T, turn int) {
	caller := []string{"alice", "bob"}[turn%2]
	if _, signedIn := s.people.Load(caller); !signedIn || turn%25 == 0 {
		s.signIn(t, caller)
	}
	v := s.newClient(t, pick([]era{modern, legacy}), caller)
	defer v.leave()
	person, _ := s.people.Load(caller)
	v.check("signed", "signed/me", `{}`, person.(string))
}

// awaitTick wants the timer to run again, whatever reloads come.
func (s *soak) awaitTick(t *testing.T, _ int) {
	v := s.newClient(t, modern, "alice")
	defer v.leave()
	ticks := func() string { return string(v.call("local/ticks", `{}`).wantResult(t, `{}`).Result) }
	before := ticks()
	waitUntil(t, "the timer", func() bool { return ticks() != before })
	s.count("ticks")
}

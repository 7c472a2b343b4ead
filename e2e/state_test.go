package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

const stateConfig = `
state: {count: 10, "user/b": {name: B}, word: hi}
x-answer: &answer {v: "${{ [v] }}"}
methods:
  s/get: {steps: [{state: {get: "${{ params.k }}"}, as: v}], respond: *answer}
  s/set: {steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}"}, as: v}], respond: *answer}
  s/brief: {steps: [{state: {set: "${{ params.k }}", value: 1, ttl: 20ms}, as: v}], respond: *answer}
  s/delete: {steps: [{state: {delete: "${{ params.k }}"}, as: v}], respond: *answer}
  s/incr: {steps: [{state: {incr: "${{ params.k }}"}, as: v}], respond: *answer}
  s/list: {steps: [{state: {list: "${{ params.k }}"}, as: v}], respond: *answer}
  s/reset: {steps: [{state: {reset: true}, as: v}], respond: *answer}
  s/shared: {steps: [{state: {incr: "${{ params.k }}", shared: true}, as: v}], respond: *answer}
`

// wantState runs one of stateConfig's methods on a key, and checks the step's outcome.
func (c *client) wantState(action, key, want string) {
	c.t.Helper()
	c.call("s/"+action, fmt.Sprintf(`{"k":%q}`, key)).wantResult(c.t, `{"v":[`+want+`]}`)
}

func TestStateSteps(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: stateConfig})
	c := p.connect(t, modern)
	c.wantState("get", "absent", "null")
	c.wantState("get", "word", `"hi"`)
	c.wantState("incr", "count", "11")
	c.wantState("incr", "fresh", "1")
	c.call("s/incr", `{"k":"word"}`).wantError(t, 400, "integer")

	c.call("s/set", `{"k":"user/a","v":1234567890123456789}`).wantResult(t, `{}`)
	c.wantState("list", "user/", `[{"key":"user/a","value":1234567890123456789},{"key":"user/b","value":{"name":"B"}}]`)
	for _, key := range []string{"user/a", "user/b", "count", "word", "absent"} {
		c.wantState("delete", key, "null")
		c.wantState("get", key, "null")
	}
	c.wantState("list", "user/", `[]`)
	c.wantState("incr", "count", "1")
	c.wantState("incr", "word", "1")
	c.wantState("shared", "count", "11")

	p.expectLog(t, "reloaded", func() { p.replace(t, configName, strings.Replace(stateConfig, "word: hi", "word: hi, added: 5", 1)) })
	c.wantState("get", "count", "1")
	c.wantState("get", "added", "5")

	c.wantState("reset", "", "null")
	c.wantState("get", "count", "10")
	c.wantState("get", "fresh", "null")
	c.wantState("shared", "count", "12")

	c.wantState("brief", "soon", "1")
	waitUntil(t, "the key to expire", func() bool { return strings.Contains(string(c.call("s/get", `{"k":"soon"}`).Result), "[null]") })
	c.call("s/get", `{"k":"`+strings.Repeat("k", 1025)+`"}`).wantError(t, 400, "1024 bytes")
}

func TestIncrementsAreAtomic(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: stateConfig}).connect(t, modern)
	c.wantState("delete", "count", "null")
	var calls sync.WaitGroup
	for range 40 {
		calls.Go(func() { _, _ = c.start("s/incr", `{"k":"count"}`).tryReply() }) // a lost call shows in the total
	}
	calls.Wait()
	c.wantState("get", "count", "40")
}

func TestFullStateRefusesWrites(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: "server: {limits: {state_bytes: 4KiB}}" + stateConfig}).connect(t, modern)
	value := `"` + strings.Repeat("x", 2500) + `"`
	c.call("s/set", `{"k":"first","v":`+value+`}`).wantResult(t, `{}`)
	c.call("s/set", `{"k":"second","v":`+value+`}`).wantError(t, 503, "state_bytes")
	c.wantState("get", "first", value)
	c.wantState("delete", "first", "null")
	c.call("s/set", `{"k":"second","v":`+value+`}`).wantResult(t, `{}`)
}

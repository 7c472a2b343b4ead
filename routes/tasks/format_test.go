package tasks_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

const formatConfig = `
server: {secret_key: a-key-that-is-long-enough-for-a-test}
flows:
  wait: {steps: [{state: {wait: done}, as: done}], respond: "${{ done }}"}
tools:
  job:
    task: true
    params: {label: {type: string, default: x}}
    steps:
      - {http: {upstream: api, method: POST, path: /bytes}, as: made}
      - {http: {upstream: api, path: /3/large}, as: large}
      - each: {in: [1, 2], concurrency: 2, steps: [{http: {upstream: api, method: POST, path: "/item/${{ item }}"}}, {call: wait}]}
        as: all
    respond: {label: "${{ params.label }}", made: "${{ toBase64(made.body) }}", all: "${{ all }}", large: "${{ len(large.body.more) }}"}
  finish: {steps: [{state: {set: done, value: 7}}], respond: {}}
`

// storedEntry is one key of the store.
type storedEntry struct {
	Space string
	store.Key
	Value []byte
}

// TestAStoredTaskGoesOn pins what is stored of a running task: its keys, its record, the engine's state and the hash of
// its tool. If it fails, an upgrade would fail everyone's running tasks. The file was written by this test, which does
// so only when it is missing.
func TestAStoredTaskGoesOn(t *testing.T) {
	const path = "testdata/format1.json"
	plan := compile(t, formatConfig)
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		spaces := engine.OpenSpaces(w.store, &plan.Config.Server.Limits)
		byName := map[string]store.Space{"tasks": spaces.Tasks, "task-values": spaces.TaskValues, "workers": spaces.Workers}
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			p := w.start(t, plan)
			p.startTask(t)
			time.Sleep(time.Second)
			p.kill()
			t.Fatalf("wrote %s: %v", path, os.WriteFile(path, dump(t, byName), 0o600))
		}
		var entries []storedEntry
		if err := errors.Join(err, json.Unmarshal(data, &entries)); err != nil {
			t.Fatal(err)
		}
		for _, e := range entries {
			if err := byName[e.Space].Set(t.Context(), e.Key, e.Value, time.Hour); err != nil {
				t.Fatal(err)
			}
		}
		p := w.start(t, plan)
		p.serve(t, protocol.Tool, "finish", nil)
		wantTask(t, p.await(t, entries[0].Name), "completed", `{"label":"x","made":"if8vYnl0ZXM=","all":[7,7],"large":2500}`)
		if got := w.sent("POST"); len(got) > 0 {
			t.Errorf("the POSTs %v were sent again", got)
		}
	})
}

// dump gives the one task, its large value, its worker and that one's entry for it.
func dump(t *testing.T, spaces map[string]store.Space) []byte {
	var entries []storedEntry
	add := func(space, group string) (name string) {
		found, err := spaces[space].List(t.Context(), group, "")
		if err != nil || len(found) != 1 {
			t.Fatalf("%s has %v: %v", group, found, err)
		}
		entries = append(entries, storedEntry{space, store.Key{Group: group, Name: found[0].Name}, found[0].Value})
		return found[0].Name
	}
	add("tasks", "caller:")
	add("task-values", "caller:")
	add("workers", "tasks:"+add("workers", "fleet:"))
	data, err := json.MarshalIndent(entries, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return append(data, '\n')
}

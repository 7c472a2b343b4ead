package record_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/record"
	"mcpproxy/routes"
	"mcpproxy/routes/result"
)

// tracker is a service with state. HINT stands where a tool may say that it is read-only.
const tracker = `
store: memory
tools:
  get:
    HINT
    params: {repo: {type: string}, id: {type: string}, full: {type: boolean, default: false}}
    steps:
      - {state: {get: "issue/${{ params.id }}"}, as: title}
      - {if: title == nil, fail: {code: 404, message: missing}}
    respond: ${{ title }}
  list:
    HINT
    steps: [{state: {list: issue/}, as: all}]
    respond: '[${{ join(map(all, #.value), " ") }}]'
  ids:
    HINT
    steps: [{state: {list: issue/}, as: all}]
    respond: '[${{ join(map(all, #.key), " ") }}]'
  poll:
    HINT
    steps:
      - {state: {incr: "polls/${{ params.id }}"}, as: n}
    respond: '${{ n < 3 ? "running" : "done" }}'
  count:
    HINT
    steps: [{state: {get: count}, as: n}]
    respond: '${{ string(n ?? 0) }}'
  put:
    steps: [{state: {set: "issue/${{ params.id }}", value: "${{ params.title }}"}}]
    respond: ok
  delete:
    steps: [{state: {delete: "issue/${{ params.id }}"}}]
    respond: ok
  bump:
    steps: [{state: {incr: count}}]
    respond: ok
`

func writeConfig(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// run makes calls such as "put:a:Title", which is a tool, an id and a title, and gives their answers. An id that ends
// in + is sent with a param at its default.
func run(t testing.TB, table *routes.Table, calls string) string {
	var answers []string
	for call := range strings.FieldsSeq(calls) {
		parts := strings.Split(call+"::", ":")
		id, spelled := strings.CutSuffix(parts[1], "+")
		arguments := protocol.Object{}.WithText("repo", "acme").WithText("id", id).WithText("title", parts[2])
		if spelled {
			arguments = arguments.With("full", protocol.Raw("false"))
		}
		got, problem := table.Serve(t.Context(), table.Request(protocol.Tool, parts[0], arguments))
		if problem != nil {
			t.Errorf("%s: %v", call, problem)
		}
		answers = append(answers, result.Text(got.Fields))
	}
	return strings.Join(answers, ", ")
}

// recordTracker gives the recording of some calls, and their answers.
func recordTracker(t *testing.T, hint, calls string) (text, answers string) {
	text = recordConfig(t, strings.ReplaceAll(tracker, "HINT", hint), func(table *routes.Table) { answers = run(t, table, calls) })
	return text, answers
}

func recordConfig(t *testing.T, config string, calls func(*routes.Table)) string {
	live, out := writeConfig(t, config), filepath.Join(t.TempDir(), "out.yaml")
	proxy, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{live}}, Local: true, Log: io.Discard})
	must(t, err)
	defer proxy.Close()
	finish, err := proxy.Record(out, false)
	must(t, err)
	lease := proxy.Table()
	defer lease.Release()
	calls(lease.Table)
	must(t, finish())
	data, err := os.ReadFile(out)
	must(t, err)
	return string(data)
}

func eachHint(t *testing.T, test func(t *testing.T, hint string)) {
	t.Run("hints", func(t *testing.T) { test(t, "annotations: {readOnlyHint: true}") })
	t.Run("no hints", func(t *testing.T) { test(t, "") })
}

func TestAnAnswerFollowsWrites(t *testing.T) {
	const life = "get:a put:a:One get:a put:a:Two get:a delete:a get:a"
	eachHint(t, func(t *testing.T, hint string) {
		for _, c := range []struct{ recorded, replayed, want string }{
			{life, "put:a:One get:a get:a", "ok, One, One"},
			{life, "get:a get:a get:a put:a:One get:a", "missing, missing, missing, ok, One"},
			{life, "put:a:One put:a:Two get:a", "ok, ok, Two"},
			{life, "put:a:One delete:a get:a put:a:One get:a", "ok, ok, missing, ok, One"},
			// The recording shows that the other creation changes nothing, or its values do.
			{"get:a put:b:Other get:a put:a:One get:a", "put:b:Other get:a get:a get:a", "ok, missing, missing, missing"},
			{"get:a put:a:One get:a put:b:Other", "put:b:Other get:a", "ok, missing"},
			{"get:a put:a:One put:b:Other list get:a", "put:b:Other list get:a put:a:One get:a", "ok, [One Other], missing, ok, One"},
			{"put:a:One put:b:Other get:a delete:b delete:a get:a", "delete:b get:a get:a delete:a get:a", "ok, One, One, ok, missing"},
			{"list put:a:One list delete:a list", "list list put:a:One list delete:a list", "[], [], ok, [One], ok, []"},
			{"put:a:One get:a put:a:Two put:b:One delete:a get:a", "put:a:Two put:b:One get:a delete:a get:a", "ok, ok, One, ok, missing"},
			// Polling goes on by turns, whatever was called meanwhile.
			{"poll:a poll:a poll:a", "poll:a poll:a poll:a poll:a", "running, running, done, done"},
			{"poll:a poll:a put:b:Other poll:a", "poll:a poll:a poll:a", "running, running, done"},
			{"poll:a poll:b poll:a poll:b poll:a poll:b", "poll:b poll:b poll:b poll:a", "running, running, done, running"},
			// Equal writes with equal answers are told apart by their number.
			{"count bump count bump count", "bump bump count", "ok, ok, 2"},
			{"count bump count bump count", "bump count", "ok, 1"},
			// A param at its default is the same call, in the recording and in the replay.
			{"get:a put:a:One get:a+", "get:a+ put:a:One get:a", "missing, ok, One"},
		} {
			text, _ := recordTracker(t, hint, c.recorded)
			if got := run(t, serve(t, writeConfig(t, text)), c.replayed); got != c.want {
				t.Errorf("%s, replayed as %s\n got %s\nwant %s\n%s", c.recorded, c.replayed, got, c.want, text)
			}
		}
	})
}

func TestAListFollowsADeletionByNumber(t *testing.T) {
	text, _ := recordTracker(t, "annotations: {readOnlyHint: true}", "put:1:One put:2:Two ids delete:1 ids delete:2 ids")
	for calls, want := range map[string]string{
		"delete:1 ids ids ids": "ok, [issue/2], [issue/2], [issue/2]",
		"ids ids delete:2 ids": "[issue/1 issue/2], [issue/1 issue/2], ok, []",
	} {
		if got := run(t, serve(t, writeConfig(t, text)), calls); got != want {
			t.Errorf("%s\n got %s\nwant %s\n%s", calls, got, want, text)
		}
	}
}

func TestTheRecordedOrderGivesTheRecordedAnswers(t *testing.T) {
	choices := strings.Fields("get:a get:a+ get:b list ids put:1:One delete:1 poll:a poll:b count bump put:a:One put:a:Two put:b:One delete:a delete:b")
	eachHint(t, func(t *testing.T, hint string) {
		for seed := range uint64(20) {
			r, calls := rand.New(rand.NewPCG(seed, 1)), ""
			for range 150 {
				calls += choices[r.IntN(len(choices))] + " "
			}
			text, want := recordTracker(t, hint, calls)
			if got := run(t, serve(t, writeConfig(t, text)), calls); got != want {
				t.Fatalf("%s\n got %s\nwant %s\n%s", calls, got, want, text)
			}
		}
	})
}

func TestResetForgetsWrites(t *testing.T) {
	text, _ := recordTracker(t, "", "get:a put:a:One get:a")
	table := serve(t, writeConfig(t, text+"  again: {steps: [{state: {reset: true}}], respond: ok}\nstore: memory\n"))
	if got := run(t, table, "put:a:One get:a again get:a"); got != "ok, One, ok, missing" {
		t.Error(got)
	}
}

func TestConcurrentWritesAreAllFollowed(t *testing.T) {
	var calls string
	for i := range 40 {
		calls += fmt.Sprintf("get:i%[1]d put:i%[1]d:T%[1]d get:i%[1]d ", i)
	}
	text, _ := recordTracker(t, "", calls)
	table := serve(t, writeConfig(t, text))
	var clients sync.WaitGroup
	for i := range 40 {
		clients.Go(func() {
			if got := run(t, table, fmt.Sprintf("get:i%[1]d get:i%[1]d put:i%[1]d:T%[1]d get:i%[1]d", i)); got != fmt.Sprintf("missing, missing, ok, T%d", i) {
				t.Errorf("client %d got %s", i, got)
			}
		})
	}
	clients.Wait()
}

func TestAReadThatOverlapsAWrite(t *testing.T) {
	rec := open(t, record.Options{})
	read := &routes.Request{Method: "a/get"}
	route := &routes.Route{}
	route.Kind = protocol.Method
	_, end := rec.Begin(t.Context(), route, "a/get", read)
	rec.add("a/set", `{"title":"New"}`, "", `{}`)
	end(routes.Result{Fields: protocol.Object{}.WithText("title", "Old")}, nil)
	rec.add("a/get", `{}`, "", `{"title":"New"}`)
	table, text := rec.replay()
	call(t, table, "a/set", `{"title":"New"}`, false)
	if got := call(t, table, "a/get", `{}`, false); got != `{"title":"New"}` {
		t.Errorf("got %s from\n%s", got, text)
	}
}

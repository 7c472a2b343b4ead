package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// oneMachine gives a setup whose processes have the same config file and state folder.
func oneMachine(t testing.TB, config string) (s setup, stateHome string) {
	dir, stateHome := folder(t.TempDir()), t.TempDir()
	dir.write(t, configName, config)
	return setup{Dir: dir, Env: []string{"XDG_STATE_HOME=" + stateHome}}, stateHome
}

func storeFiles(t *testing.T, stateHome string) []string {
	files, err := filepath.Glob(filepath.Join(stateHome, "mcpproxy", "*.db"))
	must(t, err)
	return files
}

func TestAcknowledgedWritesSurviveAKill(t *testing.T) {
	t.Parallel()
	s, stateHome := oneMachine(t, stateConfig)
	var acknowledged atomic.Int64
	for range 5 {
		p := startProxy(t, s)
		wantJSON(t, []byte(p.waitLog(t, "store", 1)), fmt.Sprintf(`{"file":%q}`, storeFiles(t, stateHome)[0]))
		c, before := p.connect(t, modern), acknowledged.Load()
		var callers sync.WaitGroup
		var killed atomic.Bool
		for range 8 {
			callers.Go(func() {
				for !killed.Load() {
					if r, err := c.start("s/incr", `{"k":"n"}`).tryReply(); err == nil && r.Result != nil {
						acknowledged.Add(1)
					}
				}
			})
		}
		waitUntil(t, "some writes", func() bool { return acknowledged.Load() > before+100 })
		p.kill(t)
		killed.Store(true)
		callers.Wait()

		var got struct{ V [1]int64 }
		must(t, json.Unmarshal([]byte(runCLI(t, s, "call", "s/get", `{"k":"n"}`).wantExit(t, 0).Stdout), &got))
		// Each caller may have had one write under way.
		if stored := got.V[0]; stored < acknowledged.Load() || stored > acknowledged.Load()+8 {
			t.Fatalf("%d writes were acknowledged, and %d are stored", acknowledged.Load(), stored)
		}
		acknowledged.Store(got.V[0])
	}
}

func TestServeStdioAndCallShareTheFile(t *testing.T) {
	t.Parallel()
	s, stateHome := oneMachine(t, stateConfig)
	clients := []*client{startProxy(t, s).connect(t, modern)}
	for range 3 {
		_, c := startStdio(t, s, modern)
		clients = append(clients, c)
	}
	var callers sync.WaitGroup
	for _, c := range clients {
		callers.Go(func() {
			for range 100 {
				_, _ = c.start("s/incr", `{"k":"n"}`).tryReply() // a lost call shows in the total
			}
		})
	}
	for range 3 {
		runCLI(t, s, "call", "s/incr", `{"k":"n"}`).wantExit(t, 0)
	}
	callers.Wait()
	for _, c := range clients {
		c.wantState("get", "n", "403")
	}
	wantEqual(t, "the number of files", len(storeFiles(t, stateHome)), 1)
}

func TestStoreChoices(t *testing.T) {
	t.Parallel()
	s, stateHome := oneMachine(t, stateConfig)
	s.Dir.write(t, "staging.yaml", "server: {name: staging}")
	s.Dir.write(t, "memory.yaml", "store: memory")
	s.Dir.write(t, "layers/file.yaml", "store: {file: data/own.db}")
	for _, run := range []struct {
		layer string
		want  int
	}{{"", 1}, {"", 2}, {"staging.yaml", 1}, {"memory.yaml", 1}, {"memory.yaml", 1}, {"layers/file.yaml", 1}, {"layers/file.yaml", 2}, {"", 3}} {
		args := []string{"call", "s/incr", `{"k":"n"}`, "-c", configName}
		if run.layer != "" {
			args = append(args, "-c", run.layer)
		}
		r := runCLI(t, s, args...).wantExit(t, 0)
		wantJSON(t, []byte(r.Stdout), fmt.Sprintf(`{"v":[%d]}`, run.want))
		wantEqual(t, "the log", r.Stderr, "")
	}
	wantEqual(t, "the number of default files", len(storeFiles(t, stateHome)), 2)
	readFile(t, s.Dir.path("layers/data/own.db"))

	for store, want := range map[string]string{
		"{}": "needs file or redis", "disk": "the word memory", "{file: a, tls: {}}": "only with redis", "{file: a, redis: 'redis://127.0.0.1'}": "both file and redis",
	} {
		r := runCLI(t, setup{Config: "store: " + store}, "check").wantExit(t, 1)
		wantText(t, r.Stdout+r.Stderr, want)
	}
}

func TestOnlyLiveStateOpensTheFile(t *testing.T) {
	t.Parallel()
	const step = "[{state: {incr: n}}]"
	const plain, stateful = "tools: {t: {respond: hi}}\n", "tools: {t: {steps: " + step + ", respond: hi}}\n"
	for i, c := range []struct {
		config, command string
		files           int
	}{
		{stateful, "call t", 1},
		{"tools: {t: {respond: hi, before: " + step + "}}", "call t", 1},
		{plain + "rules: [{match: {name: t}, after: " + step + "}]", "call t", 1},
		{"tools: {t: {call: f}}\nflows: {f: {steps: " + step + ", respond: hi}}", "call t", 1},
		{plain + "use: [{pack: ./pack.yaml}]", "call t", 1},
		{plain + "triggers: {x: {every: 1h, respond: hi}}", "call t", 1},
		{plain + "triggers: {x: {webhook: {auth: none}, dedupe: params.id, respond: hi}}", "call t", 1},
		{plain + "triggers: {x: {webhook: {auth: none}, steps: " + step + "}}", "call t", 1},
		{plain + "triggers: {x: {webhook: {auth: none}, respond: hi}}", "call t", 0},
		{"tools: {t: {respond: hi, on_cancel: " + step + "}}", "call t", 1},
		{plain + "state: {n: 1}", "call t", 0},
		{"tools: {t: {respond: hi, mock: {steps: " + step + ", respond: hi}}}", "call t", 0},
		{stateful, "call t --mock=t", 0},
		{stateful, "call t --mock", 0},
		{stateful, "call t --dry-run", 0},
		{stateful, "check", 0},
		{stateful + "tests: [{name: t, call: t, expect: {result: hi}}]", "test", 0},
		{stateful, "list", 0},
		{stateful, "describe", 0},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			s, stateHome := oneMachine(t, c.config)
			s.Dir.write(t, "pack.yaml", "pack: {description: Counts}\ntools: {other: {steps: "+step+", respond: hi}}")
			runCLI(t, s, strings.Fields(c.command)...).wantExit(t, 0)
			wantEqual(t, "the number of files after "+c.command+" of "+c.config, len(storeFiles(t, stateHome)), c.files)
		})
	}
}

func TestAnUnusableStoreFileFailsAStartOrAReload(t *testing.T) {
	t.Parallel()
	choices := []string{"store: {file: PATH}", "store: memory", "store: {redis: URL}"}
	for want, s := range map[string]setup{
		"can't be written":  {Config: "store: {file: mcpproxy.yaml/state.db}" + stateConfig},
		"not a SQLite file": {Config: "store: {file: mcpproxy.yaml}" + stateConfig},
		"is a folder":       {Config: "store: {file: .}" + stateConfig},
		"XDG_STATE_HOME":    {Config: stateConfig, Env: []string{"XDG_STATE_HOME=", "HOME=", "LOCALAPPDATA="}},
	} {
		wantText(t, runCLI(t, s, "serve", "--listen", "127.0.0.1:0").wantExit(t, 1).Stderr, append(choices, want)...)
	}

	const store = "store: {file: state.db}\ntools: {t: {respond: hi}}\n"
	p := startProxy(t, setup{Config: store, Files: map[string]string{"state.db": "not a store"}})
	c := p.connect(t, modern)
	wantText(t, p.expectLog(t, "reload failed", func() { p.replace(t, configName, store+stateConfig) }), choices...)
	c.tool("t", `{}`).wantResult(t, `{}`)
	must(t, os.Remove(p.path("state.db")))
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, store+stateConfig+"\n") })
	c.wantState("incr", "n", "1")
	wantJSON(t, []byte(runCLI(t, setup{Dir: p.folder}, "call", "s/get", `{"k":"n"}`).wantExit(t, 0).Stdout), `{"v":[1]}`)
}

func TestChangeNoticesReachProcessesThatShareTheFile(t *testing.T) {
	t.Parallel()
	s, _ := oneMachine(t, fleetConfig)
	_, overStdio := startStdio(t, s, modern)
	const filter = `{"resourceSubscriptions":["f://one"]}`
	streams := []stream{startProxy(t, s).connect(t, modern).listen(filter), overStdio.listen(filter)}
	runCLI(t, s, "call", "f/touch", `{"uri":"f://one"}`).wantExit(t, 0)
	for _, notices := range streams {
		wantEqual(t, "the notice", notices.next(t).Method, "notifications/resources/updated")
	}
}

func TestTriggersReachProcessesThatShareTheFile(t *testing.T) {
	t.Parallel()
	s, _ := oneMachine(t, waitConfig+`
triggers:
  done:
    webhook: {auth: none}
    dedupe: params.id
    steps:
      - {state: {incr: runs, shared: true}, as: runs}
      - notify: {method: s/done, to: all}
    respond: {runs: "${{ runs }}"}
`)
	_, listener := startStdio(t, s, modern)
	notices := listener.listen(`{"s/done":true}`)
	for range 2 {
		wantJSON(t, []byte(runCLI(t, s, "call", "--trigger", "done", `{"id":1}`).wantExit(t, 0).Stdout), `{"runs":1}`)
	}
	wantEqual(t, "the notification", notices.next(t).Method, "s/done")
}

func TestReplayTurnsStayOutOfTheFile(t *testing.T) {
	t.Parallel()
	s, _ := oneMachine(t, stateConfig+"  s/replay: {replay: [{result: {turn: 1}}, {result: {turn: 2}}]}\n")
	for range 2 {
		c := startProxy(t, s).connect(t, modern)
		c.call("s/replay", `{}`).wantResult(t, `{"turn":1}`)
		c.call("s/replay", `{}`).wantResult(t, `{"turn":2}`)
		c.wantState("reset", "", "null")
		c.call("s/replay", `{}`).wantResult(t, `{"turn":1}`)
	}
}

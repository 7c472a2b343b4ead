package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/store/redistest"
)

const jobsConfig = `
state: {count: 0}
methods:
  shop/get: {params: {id: integer}, result: {owner: string}, mock: {respond: {owner: nobody}}}
  shop/count: {mock: {steps: [{state: {incr: count}, as: n}], respond: {n: "${{ n }}"}}}
`

func jobSetup(i int) string {
	return fmt.Sprintf(`{"stubs":[{"route":"shop/get","when":{"id":1},"respond":{"owner":"first-%d"},"times":1},
		{"route":"shop/get","respond":{"owner":"later-%[1]d"}}],"state":{"count":%d}}`, i, i*1000)
}

// useSandbox is one job of a CI fleet, whose requests take turns between two replicas. It waits at ready once it is set up.
func useSandbox(t *testing.T, i int, replicas [2]*proxy, admins [2]operator, ready *sync.WaitGroup) error {
	const rounds = 5
	name := fmt.Sprint("job-", i)
	_, err := admins[i%2].try("PUT /api/sandboxes/"+name, jobSetup(i), http.StatusOK)
	ready.Done()
	ready.Wait()
	expect := func(got []byte, failure error, want string) {
		if err == nil && (failure != nil || !holds(decode(got), decode([]byte(want)))) {
			err = fmt.Errorf("%s: got %s and error %v, want %s", name, got, failure, want) //nolint:errorlint // it may be nil
		}
	}
	clients := [2]*client{replicas[0].in(name).dial(t, modern), replicas[1].dial(t, modern)}
	clients[1].Header.Set("Mock-Sandbox", name)
	var calls []string
	for round := range rounds {
		owner := "later"
		if round == 0 {
			owner = "first"
		}
		got, failure := clients[round%2].start("shop/get", `{"id":1}`).tryReply()
		expect(got.Result, failure, fmt.Sprintf(`{"owner":"%s-%d"}`, owner, i))
		params := fmt.Sprintf(`{"job":%d,"round":%d}`, i, round)
		got, failure = clients[(round+1)%2].start("shop/count", params).tryReply()
		expect(got.Result, failure, fmt.Sprintf(`{"n":%d}`, i*1000+round+1))
		calls = append([]string{`{"params":` + params + `}`, `{"route":"shop/get"}`}, calls...)
	}
	for _, admin := range admins {
		got, failure := admin.try("GET /api/calls?sandbox="+name, "", http.StatusOK)
		expect(got, failure, fmt.Sprintf(`{"count":%d,"calls":[%s]}`, 2*rounds, strings.Join(calls, ",")))
		got, failure = admin.try("GET /api/sandboxes/"+name, "", http.StatusOK)
		expect(got, failure, fmt.Sprintf(`{"stubs":[{"hits":1},{"hits":%d}]}`, rounds-1))
	}
	return err
}

func TestTwoHundredSandboxes(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, setup) [2]*proxy{
		"one process": func(t *testing.T, s setup) [2]*proxy {
			p := startProxy(t, s)
			return [2]*proxy{p, p}
		},
		"two replicas": func(t *testing.T, s setup) [2]*proxy {
			f := startFleet(t, s)
			return [2]*proxy{f.a, f.b}
		},
	} {
		t.Run(name, func(t *testing.T) {
			const jobs = 200
			replicas := start(t, operated(jobsConfig, "--mock"))
			admins := [2]operator{replicas[0].operator(t), replicas[1].operator(t)}
			var ready, done sync.WaitGroup
			ready.Add(jobs)
			for i := range jobs {
				done.Go(func() {
					if err := useSandbox(t, i, replicas, admins, &ready); err != nil {
						t.Error(err)
					}
				})
			}
			done.Wait()
			wantEqual(t, "sandboxes", strings.Count(string(admins[1].do("GET /api/sandboxes", "", http.StatusOK)), `"job-`), jobs)
			admins[0].want("/api/calls", `{"count":0}`)
			outside := replicas[0].connect(t, modern)
			outside.call("shop/get", `{"id":1}`).wantResult(t, `{"owner":"nobody"}`)
			outside.call("shop/count", "").wantResult(t, `{"n":1}`)
		})
	}
}

// BenchmarkSandboxSetup times the PUT of a new sandbox with two stubs and a starting value, over HTTP.
func BenchmarkSandboxSetup(b *testing.B) {
	for _, store := range []string{"memory", "redis"} {
		b.Run(store, func(b *testing.B) {
			s := operated("server: {limits: {sandboxes: 1000000}}"+jobsConfig, "--mock")
			if store == "redis" {
				s = onRedis(s, "redis://"+redistest.Start(b).Addr)
			}
			admin := startProxy(b, s).operator(b)
			for i := 0; b.Loop(); i++ {
				admin.put(fmt.Sprint("job-", i), jobSetup(i))
			}
		})
	}
}

func TestSandboxExampleInTheDocs(t *testing.T) {
	t.Parallel()
	script := regexp.MustCompile("(?s)```js\n(.*?)```").FindStringSubmatch(readFile(t, filepath.Join(repoRoot, "docs", "sandboxes.md")))[1]
	if lines := strings.Count(script, "\n"); lines >= 25 {
		t.Errorf("the example has %d lines", lines)
	}
	cmd, dir := nodeCommand(testContext(t), t, "node_modules"), folder(t.TempDir())
	must(t, os.Symlink(cmd.Args[1], dir.path("node_modules")))
	dir.write(t, "notes.test.mjs", script)
	p := startProxy(t, operated(example(t, "staging.yaml"), "--mock"))
	admin := p.operator(t)
	cmd.Args, cmd.Dir = []string{cmd.Args[0], "--test", "--test-reporter=tap", "notes.test.mjs"}, string(dir)
	cmd.Env = append(os.Environ(), "MCP="+p.URL, "ADMIN="+admin.url)
	wantText(t, runToEnd(t, cmd).wantExit(t, 0).Stdout, "ok 1 - reads a note", "# pass 1")
	admin.want("/api/sandboxes", `{"sandboxes":[]}`)
}

package configtest_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/internal/app"
	"mcpproxy/internal/configtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "a-long-secret"

func loadFile(tests string) *app.Loaded {
	return app.Load(app.Source{Files: []string{"testdata/routes.yaml", tests}, Environ: []string{"KEY=" + secret}})
}

// load gives the routes in testdata with these tests, each on a line of its own from line 2 on.
func load(t testing.TB, tests ...string) *app.Loaded {
	path := filepath.Join(t.TempDir(), "tests.yaml")
	if err := os.WriteFile(path, []byte("tests:\n- {name: x, "+strings.Join(tests, "}\n- {name: x, ")+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadFile(path)
}

func wantPass(t testing.TB, loaded *app.Loaded) {
	t.Helper()
	loaded.Test(t.Context())
	if loaded.Err() != nil {
		t.Fatal(loaded.Report())
	}
}

func wantRefusal(t *testing.T, loaded *app.Loaded, want string) {
	t.Helper()
	report := loaded.Report()
	if loaded.Err() == nil || !strings.Contains(report, "tests.yaml:2:") || !strings.Contains(report, want) || strings.Contains(report, secret) {
		t.Errorf("want a refusal with a position, no secret and %q, got:\n%s", want, report)
	}
}

func TestPassing(t *testing.T) {
	loaded := loadFile("testdata/passing.yaml")
	wantPass(t, loaded)
	var unreached []string
	for _, route := range loaded.Tests.Unreached() {
		unreached = append(unreached, route.Name)
	}
	if want := []string{"t/broken", "t/spin", "sure"}; !slices.Equal(unreached, want) {
		t.Errorf("unreached: got %v, want %v", unreached, want)
	}
}

func TestFailures(t *testing.T) {
	for _, c := range [][2]string{
		{`call: t/echo, params: {a: [{b: 1}]}, expect: {result: {a: [{b: "1"}]}}`, "result.a[0].b\n      - want \"1\"\n      + got  1"},
		{`call: t/echo, params: {a: [1, 2]}, expect: {result: {a: [1]}}`, "length of 2, not 1"},
		{`call: t/echo, params: {a: [1, 2]}, expect: {result: {a: [2, 1]}}`, "result.a[1]"},
		{`call: t/echo, params: {a: 9007199254740993}, expect: {result: {a: 9007199254740992}}`, "got  9007199254740993"},
		{`call: t/echo, expect: {result: {a: null}}`, "no such key"},
		{`call: t/echo, expect: {result: null}`, "want null"},
		{`call: t/echo, expect: {error: {}}`, "gave no error"},
		{`call: t/echo, params: {a: 1}, expect: {that: result.a == 2}`, `result: {"a":1}`},
		{`call: t/echo, params: {a: 1}, expect: {that: result.a}`, "can't be evaluated"},
		{`call: t/who, expect: {requests: []}`, "does not expect"},
		{`calls: [{call: t/who}, {call: t/echo, expect: {result: {}}}]`, "does not expect"},
		{`call: t/broken, params: {a: x}, expect: {result: 1}`, "log: route failed: testdata/routes.yaml:"},
		{`call: t/get, expect: {error: {}}`, "no reply left"},
		{`call: t/get, upstreams: {api: [{}, {}]}, expect: {requests: [{}]}`, "never used"},
		{`upstreams: {api: [{}]}, calls: [{call: t/echo, expect: {result: {}}}]`, "never used"},
		{`call: t/get, upstreams: {api: [{}]}, expect: {requests: []}`, "***"},
		{`call: sure, expect: {error: {}}`, `"ok" has no answer`},
		{`call: t/echo, answers: {ok: {}}, expect: {result: {}}`, "never asked"},
		{`call: t/naps, params: {naps: [5]}, during: [{advance: 1s, call: t/echo}], expect: {result: rested}`, "ended after 5 ms, before this item"},
		{`call: t/naps, params: {naps: [5]}, during: [{call: t/count, expect: {result: 2}}], expect: {result: rested}`, "want 2"},
		{`call: t/naps, params: {naps: [5]}, during: [{call: t/echo, upstreams: {api: [{}]}}], expect: {result: rested}`, "never used"},
	} {
		t.Run(c[1], func(t *testing.T) {
			loaded := load(t, c[0])
			if err := loaded.Err(); err != nil {
				t.Fatal(err)
			}
			loaded.Test(t.Context())
			wantRefusal(t, loaded, c[1])
		})
	}
}

func TestLoadErrors(t *testing.T) {
	for _, c := range [][2]string{
		{`call: t/ecko, expect: {result: 1}`, `did you mean "t/echo"`},
		{`call: p_hidden, expect: {result: 1}`, `unknown tool "p_hidden"`},
		{`call: draft, expect: {result: 1}`, "add mock: true"},
		{`prompt: sure, expect: {result: 1}`, "there is a tool of that name"},
		{`resource: "no://such", expect: {result: 1}`, "unknown resource"},
		{`call: t/get, upstreams: {apo: []}, expect: {result: 1}`, `unknown upstream "apo"`},
		{`call: t/get, upstreams: {api: [{result: {}}]}, expect: {result: 1}`, "can't have result"},
		{`call: t/echo`, "needs expect"},
		{`call: t/echo, expect: {}`, "needs something to check"},
		{`call: t/echo, expect: null`, "expect"},
		{`calls: [{call: t/echo}]`, "expects nothing"},
		{`calls: []`, "expects nothing"},
		{`calls: [{advance: 1s, expect: {result: 1}}]`, "needs call"},
		{`call: t/echo, calls: [{call: t/echo, expect: {result: 1}}]`, "both call and calls"},
		{`call: t/echo, expect: {error: 404}`, "must be a map"},
		{`call: t/echo, expect: {that: reslt == 1}`, "reslt"},
		{`call: t/typed, expect: {that: result.typo == nil}`, `result has no field "typo"`},
		{`call: t/echo, expect: {that: "error?.cod != 1"}`, `error has no field "cod"`},
		{`call: t/echo, expect: {that: "requests[0].pth != 1"}`, `requests[0] has no field "pth"`},
		{`call: t/echo, expect: {that: "notifications[0].name != 1"}`, `notifications[0] has no field "name"`},
		{`call: t/drafted, expect: {requests: []}`, "add mock: true"},
		{`calls: [{advance: -1h}, {call: t/echo, expect: {result: {}}}]`, "must not be negative"},
		{`calls: [{advance: 0s}, {call: t/echo, expect: {result: {}}}]`, "as in advance: 1h"},
		{`call: t/echo, during: [{trigger: nope}], expect: {result: 1}`, `unknown trigger "nope"`},
		{`call: t/echo, during: [{advance: 1s}], expect: {result: 1}`, "has no call or trigger"},
		{`call: t/echo, during: [], expect: {result: 1}`, "during has no call"},
		{`call: t/echo, during: [null], expect: {result: 1}`, "during"},
		{`during: [{call: t/echo}], calls: [{call: t/echo, expect: {result: 1}}]`, "move during into an item"},
		{`calls: [{advance: 1s, during: [{call: t/echo}]}, {call: t/echo, expect: {result: 1}}]`, "needs call"},
	} {
		t.Run(c[1], func(t *testing.T) { wantRefusal(t, load(t, c[0]), c[1]) })
	}
}

func TestARunawayExpressionEndsTheRun(t *testing.T) {
	const spin = `call: t/spin, params: {n: 1000000}, expect: {error: {}}`
	outcomes := load(t, spin, spin).Tests.Run(t.Context(), configtest.Options{Timeout: 20 * time.Millisecond})
	if len(outcomes) != 1 || !strings.Contains(outcomes[0].Failures.Render(nil), "of real time") {
		t.Errorf("got %+v", outcomes)
	}
}

// Three workers each take the next nap when they wake, so the call lasts as long as the busiest, or until its timeout.
func TestVirtualTimeMatchesAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tests []string
	for range 200 {
		naps, busy := []string{}, make([]int, 3)
		for range random.IntN(12) {
			nap := random.IntN(5000)
			naps = append(naps, fmt.Sprint(nap))
			busy[slices.Index(busy, slices.Min(busy))] += nap
		}
		tests = append(tests, fmt.Sprintf(`call: t/naps, params: {naps: [%s]}, expect: {that: "elapsed_ms == %d && (error != nil) == %t"}`,
			strings.Join(naps, ", "), min(slices.Max(busy), 10000), slices.Max(busy) >= 10000))
	}
	wantPass(t, load(t, tests...))
}

// BenchmarkThousandTests measures the whole load of a config with 1,000 tests, and their run.
func BenchmarkThousandTests(b *testing.B) {
	tests := slices.Repeat([]string{
		`call: t/get, upstreams: {api: [{json: {id: 1}}]}, expect: {result: {id: 1}, requests: [{path: /thing}]}`,
		`call: p_find, upstreams: {peer: [{result: {content: []}}]}, expect: {requests: [{tool: find}]}`,
		`call: t/naps, params: {naps: [1000, 2000]}, expect: {that: elapsed_ms == 2000}`,
		`calls: [{call: t/count}, {call: t/count, expect: {result: 2}}]`,
	}, 250)
	for b.Loop() {
		wantPass(b, load(b, tests...))
	}
}

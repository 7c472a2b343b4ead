package record_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/record"
	"mcpproxy/routes"
	"mcpproxy/routes/compile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t testing.TB, path string) *routes.Table {
	t.Helper()
	proxy, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{path}}, Local: true, Quiet: true, Log: io.Discard})
	must(t, err)
	lease := proxy.Table()
	t.Cleanup(func() { lease.Release(); proxy.Close() })
	return lease.Table
}

type transcript struct{ lines []string }

func (tr *transcript) Send(m *protocol.Message) error {
	tr.lines = append(tr.lines, m.Method+string(m.Params.Raw()))
	return nil
}

// call gives the notifications and the answer on one line. A quiet client wants neither progress nor logs.
func call(t testing.TB, table *routes.Table, method, params string, quiet bool) string {
	fields, err := protocol.ParseObject([]byte(params))
	must(t, err)
	var tr transcript
	req := table.Request(protocol.Method, method, fields)
	req.Peer = &tr
	if quiet {
		req.Meta, req.LogLevel = nil, "error"
	}
	result, problem := table.Serve(t.Context(), req)
	if problem != nil {
		result.Fields = problem.Object()
	}
	return strings.Join(append(tr.lines, string(result.Fields.Raw())), " ")
}

// Recordings are kept for years: the fixture never changes, and a new format gets a fixture of its own.
func TestFormat1(t *testing.T) {
	table := serve(t, "testdata/format1.yaml")
	if got := fmt.Sprintf("%s %s %s", table.Identity.Info, table.Identity.Instructions, table.Identity.Extensions.Raw()); got != `{"name":"jobs","version":"1.10"} Write ${NAME} or ${{ name }} {"oddly-named":{}}` {
		t.Errorf("the identity is %s", got)
	}
	const done = `{"state":"${{ done }}","n":12345678901234567890123}`
	for i, c := range [][3]string{
		{"status", `{"id":"01234"}`, `notifications/progress{"progress":1,"progressToken":1} notifications/message{"level":"debug","data":"no"} {"state":"running"}`},
		{"status", `{"id":"01234"}`, `{"state":"running"}`},
		{"status", `{"id":"01234"}`, done},
		{"status", `{"id":"01234"}`, done},
		{"status", `{"token":"Bearer abc","id":"gone"}`, `{"code":-32001,"message":"no such job","data":[1.10]}`},
		{"status", `{"id":"gone","token":"x"}`, `{"code":-32602,"message":"No recorded call of status has these params. The nearest, on line 25, has {\"id\":\"gone\",\"token\":\"Bearer ***\"}: token is \"x\", but was \"Bearer ***\"","data":{"nearest":{"id":"gone","token":"Bearer ***"}}}`},
		{"tools/list", `{}`, `{"tools":[{"inputSchema":{"type":"object","minimun":1,"$ref":"#/nowhere"},"vendorField":true,"name":"never called"}]}`},
		{"tools/call", `{"name":"never called"}`, `{"content":[{"type":"text","text":"No call of never called was recorded"}],"isError":true}`},
		{"resources/list", `{}`, `{"resources":[]}`},
		{"resources/read", `{"uri":"hidden"}`, `{"contents":[]}`},
		{"resources/read", `{"uri":"jobs://7"}`, `{"contents":[{"uri":"jobs://7","blob":"/wAB"}]}`},
	} {
		if got := call(t, table, c[0], c[1], i > 0); got != c[2] {
			t.Errorf("%s %s\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

// testRecorder records answers that a test makes up.
type testRecorder struct {
	*record.Recorder
	t    testing.TB
	path string
}

func open(t testing.TB, opts record.Options, secrets ...string) testRecorder {
	opts.Path, opts.Masker = filepath.Join(t.TempDir(), "out.yaml"), new(mask.Masker)
	opts.Masker.Add(secrets...)
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	r, err := record.Open(opts, serve(t, "testdata/format1.yaml"))
	must(t, err)
	return testRecorder{r, t, opts.Path}
}

func (rec testRecorder) add(method, params, notice, result string) {
	object := func(text string) protocol.Object { o, _ := protocol.ParseObject([]byte(text)); return o }
	req := &routes.Request{Method: method, Params: object(params), Caller: routes.Caller{Token: "caller-token"}}
	_, end := rec.Begin(rec.t.Context(), &routes.Route{Route: compile.Route{Kind: protocol.Method, Name: "*"}}, method, req)
	if notice != "" {
		_ = req.Peer.Send(&protocol.Message{Method: "acme/note", Params: object(notice)}) // with no client it can't fail
	}
	end(routes.Result{Fields: object(result)}, nil)
}

func (rec testRecorder) replay() (*routes.Table, string) {
	must(rec.t, rec.Close())
	text, err := os.ReadFile(rec.path)
	must(rec.t, err)
	return serve(rec.t, rec.path), string(text)
}

var fragments = append(strings.Fields(`no on ~ null True 01234 0x1F 0o7 1e999 1_000 .5 1. -0 .inf 2026-07-28 12:30 ${{ }} ${X} << = ! !!str & * # : - ? | > % @ , [ ] { } ' " \ --- ... é 😀 a`),
	"", " ", "  ", "\n", "\n\n", "\r", "\t", "\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "\uffff", "`", strings.Repeat("long ", 250), strings.Repeat("9", 400))

func randomText(r *rand.Rand) (text string) {
	for range 1 + r.IntN(2)*r.IntN(6) {
		text += fragments[r.IntN(len(fragments))]
	}
	return text
}

func randomValue(r *rand.Rand, depth int) protocol.Raw {
	switch kind := r.IntN(6); {
	case kind == 0:
		scalars := strings.Fields("null true false 0 -0 1.10 1e3 1E+400 -2.5e-7 0.0 123456789012345678901234567890")
		return protocol.Raw(scalars[r.IntN(len(scalars))])
	case kind < 3 || depth == 0:
		return protocol.Quote(randomText(r))
	case kind == 3:
		var items []protocol.Raw
		for range r.IntN(4) {
			items = append(items, randomValue(r, depth-1))
		}
		return protocol.List(items)
	}
	var object protocol.Object
	for range r.IntN(4) {
		object = object.With(randomText(r), randomValue(r, depth-1))
	}
	return object.Raw()
}

func TestAnyValueSurvives(t *testing.T) {
	r, rec := rand.New(rand.NewPCG(1, 2)), open(t, record.Options{})
	calls := make([][3]string, 3000)
	for i := range calls {
		value := string(randomValue(r, 4))
		calls[i] = [3]string{"m" + randomText(r), fmt.Sprintf(`{"i":%d,"v":%s}`, i, value), `{"v":` + value + `}`}
		rec.add(calls[i][0], calls[i][1], calls[i][2], calls[i][2])
	}
	table, _ := rec.replay()
	for _, c := range calls {
		if got := call(t, table, c[0], c[1], false); got != "acme/note"+c[2]+" "+c[2] {
			t.Fatalf("%q recorded %s\nreplayed %s", c[0], c[2], got)
		}
	}
}

func TestOddListsAndIdentitySurvive(t *testing.T) {
	before := serve(t, "testdata/format1.yaml")
	after, _ := open(t, record.Options{}).replay()
	if !reflect.DeepEqual(after.Identity, before.Identity) {
		t.Errorf("the identity became %v", after.Identity)
	}
	for _, method := range []string{protocol.MethodListTools, protocol.MethodListResources, protocol.MethodListTemplates} {
		if got, want := call(t, after, method, `{}`, true), call(t, before, method, `{}`, true); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestSequences(t *testing.T) {
	rec, answers := open(t, record.Options{}), strings.Fields("1 1 1 2 1 3 3 3")
	for _, n := range answers {
		rec.add("a/poll", `{"a":1,"b":2}`, "", `{"n":`+n+`}`)
		rec.add("a/poll", `{}`, "", `{"other":true}`)
	}
	table, text := rec.replay()
	if got := strings.Count(text, "result:"); got != 5 {
		t.Errorf("%d entries in\n%s", got, text)
	}
	for _, n := range append(answers, "3") {
		if got := call(t, table, "a/poll", `{"b":2,"a":1}`, false); got != `{"n":`+n+`}` {
			t.Errorf("got %s, want %s", got, n)
		}
	}
}

func TestOtherYAMLReadersSeeText(t *testing.T) {
	rec := open(t, record.Options{})
	rec.add("a/b", `{}`, "", `{"v":["no","On","01234","12:30","2026-07-28"]}`)
	if _, text := rec.replay(); !strings.Contains(strings.ReplaceAll(text, "'", `"`), `["no", "On", "01234", "12:30", "2026-07-28"]`) {
		t.Error(text)
	}
}

func TestSecretsAreLeftOut(t *testing.T) {
	rec := open(t, record.Options{}, "s3cret", "424242", "result", "other-s3")
	rec.add("a/s3cret", `{"key":"s3cret"}`, `{"t":"caller-token"}`, `{"s3cret":"x s\u0033cret","other-s3":424242}`)
	table, text := rec.replay()
	for _, secret := range []string{"s3cret", "424242", "caller-token"} {
		if strings.Contains(text, secret) {
			t.Errorf("%s is in\n%s", secret, text)
		}
	}
	if got := call(t, table, "a/***", `{"key":"s3cret"}`, false); got != `acme/note{"t":"***"} {"***":"x ***","****":"***"}` {
		t.Errorf("got %s", got)
	}
}

func TestOnlyMaskedParamsMatchLoosely(t *testing.T) {
	rec := open(t, record.Options{}, "s3cret")
	rec.add("a/b", `{"q":"a***b"}`, "", `{"n":1}`)
	rec.add("a/b", `{"q":"x*y s3cret","n":1.0}`, "", `{"n":2}`)
	rec.add("a/b", `{"n":[1.0,-250,0.0,9007199254740993]}`, "", `{"n":3}`)
	table, _ := rec.replay()
	for params, want := range map[string]string{
		`{"q":"a***b"}`: `{"n":1}`, `{"q":"a-b"}`: `{"code"`, `{"q":"x*y other","n":1}`: `{"n":2}`, `{"q":"x-y other","n":1}`: `{"code"`,
		`{"n":[1,-2.50E+2,-0,9007199254740993]}`: `{"n":3}`, `{"n":[1,250,0,9007199254740993]}`: `{"code"`, `{"n":[1,-250,0,9007199254740992]}`: `{"code"`,
	} {
		if got := call(t, table, "a/b", params, false); !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s", params, got)
		}
	}
}

func TestSecretsInBytesAreLeftOut(t *testing.T) {
	content := func(text string) string {
		return fmt.Sprintf(`{"v":[{"blob":%[1]q},{"type":"image","data":%[1]q}]}`, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	rec := open(t, record.Options{}, "s3cret")
	rec.add("a/b", `{}`, "", content("\xffs3cret;"))
	if table, text := rec.replay(); call(t, table, "a/b", `{}`, false) != content("\xff***;") {
		t.Error(text)
	}
}

func TestAFailedWriteIsTriedAgain(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	rec := open(t, record.Options{Logger: zap.New(core)})
	defer func() { must(t, rec.Close()) }()
	until := func(done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("it never happened")
			}
		}
	}
	until(func() bool { return os.RemoveAll(filepath.Dir(rec.path)) == nil })
	rec.add("a/b", `{}`, "", `{}`)
	until(func() bool { return logs.Len() > 0 })
	must(t, os.Mkdir(filepath.Dir(rec.path), 0o700))
	until(func() bool { text, _ := os.ReadFile(rec.path); return bytes.Contains(text, []byte("a/b")) })
}

func TestCredentialsAndRefusalsOfCallers(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "test text "+r.Header.Get("X-Shop"))
	}))
	defer echo.Close()
	path, out := filepath.Join(t.TempDir(), "live.yaml"), filepath.Join(t.TempDir(), "out.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `
upstreams: {u: {type: http, url: %q, forward_headers: [X-Shop]}}
tools:
  echo: {http: {upstream: u}, cache: 1m}
  guarded: {allow: 'caller.id == "root"', respond: x}
  needy: {requires: [roots], respond: x}
  limited: {rate_limit: {requests: 1, per: 1h}, respond: x}
  asking: {steps: [{ask: {where: {method: roots/list}}}], respond: x}
`, echo.URL), 0o600))
	proxy, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{path}}, Local: true, Log: io.Discard})
	must(t, err)
	defer proxy.Close()
	finish, err := proxy.Record(out, false)
	must(t, err)
	lease := proxy.Table()
	defer lease.Release()
	for _, name := range strings.Fields("echo echo guarded needy limited limited asking") {
		req := lease.Request(protocol.Tool, name, nil)
		req.Header = http.Header{"X-Shop": {"shop-credential"}, "Authorization": {"Bearer test"}, "X-Api-Key": {"text"}}
		if name == "asking" {
			req.Params = req.Params.WithText(protocol.ParamState, "altered")
		} else {
			req.Client.Capabilities = nil
		}
		_, _ = lease.Serve(t.Context(), req) // the recording has the outcome
	}
	must(t, finish())
	text, err := os.ReadFile(out)
	must(t, err)
	if got := string(text); !strings.Contains(got, "test text ***") || strings.Contains(got, "shop-credential") || strings.Contains(got, "error") || strings.Count(got, " result:") != 2 {
		t.Error(got)
	}
}

func TestWhatAConfigCannotHold(t *testing.T) {
	rec := open(t, record.Options{})
	rec.add("a/sloppy", `{}`, "", "{\"v\":{\"a\":1,\"a\":\"\xff\"}}")
	rec.add("a/deep", `{}`, "", `{"v":`+strings.Repeat("[", 2000)+strings.Repeat("]", 2000)+`}`)
	table, text := rec.replay()
	if got := call(t, table, "a/sloppy", `{}`, false); got != "{\"v\":{\"a\":\"\ufffd\"}}" || !strings.Contains(text, `# Left out: "a value that is nested too deeply"`) {
		t.Errorf("got %s from\n%s", got, text)
	}
}

func TestItIsBounded(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	rec := open(t, record.Options{MaxBytes: 2000, Logger: zap.New(core)})
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() { rec.add("a/b", fmt.Sprintf(`{"i":%d}`, i), "", `{}`) })
	}
	callers.Wait()
	if _, text := rec.replay(); len(text) > 3000 || logs.Len() != 1 || !strings.Contains(text, "reached 2000 bytes") || !strings.Contains(text, "{i: ") {
		t.Errorf("%d warnings, and\n%s", logs.Len(), text)
	}
	if files, _ := os.ReadDir(filepath.Dir(rec.path)); len(files) != 1 {
		t.Errorf("it left %v", files)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"recording: 2":                                                       "1:12: this recording has format 2",
		"tools: {a: {replay: [{params: {}}]}}":                               "1:22: tools.a.replay[0] needs an answer",
		"tools: {a: {replay: [null]}}":                                       "needs an answer",
		"tools: {a: {replay: [{result: 1}]}}":                                "1:31: tools.a.replay[0].result must be a map",
		"tools: {a: {replay: [{result: {}, notify: [{}]}]}}":                 "needs method",
		"tools: {a: {mock: {replay: [{error: {code: 1}}]}}}":                 "needs message",
		"tools: {a: {respond: 1, replay: []}}":                               "has both respond and replay",
		"tools: {a: {replay: [{result: {content: oops}}]}}":                  `1:31: tool "a": the result of tools/call needs a list`,
		"{recording: 1, prompts: {a: {replay: [{result: {}}]}}}":             "1:48: warning: ",
		"methods: {a/b: {result: {n: integer}, replay: [{result: {n: x}}]}}": `1:57: method "a/b": the result breaks its schema`,
		"tools: {a: {listed: 3, replay: []}}":                                `1:21: tool "a": listed`,
		"{recording: 1, methods: {tools/call: {replay: []}}}":                "belongs to the protocol",
	} {
		path := filepath.Join(t.TempDir(), "bad.yaml")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if got := app.Load(app.Source{Files: []string{path}}).Report(); !strings.Contains(got, want) {
			t.Errorf("%s gave\n%s", text, got)
		}
	}
}

func BenchmarkReplay(b *testing.B) {
	rec := open(b, record.Options{})
	for i := range 10_000 {
		rec.add("a/get", fmt.Sprintf(`{"id":%d}`, i), "", `{"text":"`+string(bytes.Repeat([]byte("x"), 200))+`"}`)
	}
	table, _ := rec.replay()
	for name, id := range map[string]int{"hit": 9999, "miss": -1} {
		req := &routes.Request{Method: "a/get", Params: protocol.Object{}.With("id", protocol.Int(id))}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, problem := table.Serve(b.Context(), req); (problem == nil) != (id > 0) {
					b.Fatal(problem)
				}
			}
		})
	}
}

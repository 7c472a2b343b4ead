package configtest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	results "mcpproxy/routes/result"
	"mcpproxy/routes/tasks"
	"mcpproxy/upstream/credentials"
)

// Options says how to run a suite. The zero value runs every test.
type Options struct {
	// Only, unless nil, picks tests by name.
	Only *regexp.Regexp
	// Timeout is the real time that one test may take. Default: 10 s.
	Timeout time.Duration
}

// Outcome is how one test went. It passed if it has no failures.
type Outcome struct {
	Name string
	Pos  node.Pos
	Took time.Duration
	// Failures have their secrets masked.
	Failures node.Problems
}

// version is the proxy's own, as tests see it, so that an upgrade breaks none.
const version = "test"

// Run runs tests in the order written. One that runs out of real time, or that ctx ends, fails and is the last.
func (s *Suite) Run(ctx context.Context, opts Options) (outcomes []Outcome) {
	timeout := cmp.Or(opts.Timeout, 10*time.Second)
	for _, t := range s.tests {
		if opts.Only != nil && !opts.Only.MatchString(t.Name) {
			continue
		}
		start, tr := time.Now(), s.newTestRun(t)
		bounded, cancel := context.WithTimeout(ctx, timeout)
		tr.run(bounded)
		stopped := bounded.Err() != nil
		cancel()
		if stopped {
			tr.failures = nil
			if ctx.Err() != nil {
				tr.failf(t.Pos(), "", "it was interrupted")
			} else {
				tr.failf(t.Pos(), "look for an expression or a loop that does too much", "it was stopped after %s of real time, and no later test was run", timeout)
			}
		}
		outcomes = append(outcomes, Outcome{Name: t.Name, Pos: t.Pos(), Took: time.Since(start), Failures: tr.failures})
		if stopped {
			break
		}
	}
	return outcomes
}

// testRun is one run of one test. The clock lets one goroutine run at a time, so it needs no lock.
type testRun struct {
	*test
	deps   routes.Deps
	clock  clock
	masker mask.Masker
	log    *observer.ObservedLogs
	// replies has each upstream's that are still to be used, and usedAnswers the answers that were.
	replies     map[string][]*config.TestReply
	usedAnswers map[*node.Node]bool
	// values has the route's value behind each result so far, since one from the cache or a task may come without it.
	values   map[string]any
	failures node.Problems

	// current is the call that is being made, or else the last one.
	current *call
	// notifications and requests are all those of the test so far.
	notifications, requests []any
}

func (s *Suite) newTestRun(t *test) *testRun {
	tr := &testRun{test: t, replies: map[string][]*config.TestReply{}, usedAnswers: map[*node.Node]bool{}, values: map[string]any{}}
	tr.masker.AddCredentials(s.credentials)
	core, log := observer.New(zap.WarnLevel)
	tr.log, tr.deps = log, routes.Deps{Version: version, Services: engine.Services{
		Upstreams: s.upstreams(tr), Keyrings: &credentials.Keyrings{}, Store: store.NewMemory(tr.clock.Now), Clock: &tr.clock, Logger: zap.New(core),
		Masker: &tr.masker, Announce: tr.announce, Seed: &engine.Seed{Value: 1},
	}}
	return tr
}

func (tr *testRun) failf(at node.Pos, hint, format string, args ...any) {
	tr.failures.Hintf(at, hint, "%s", tr.masker.Text(fmt.Sprintf("test %q%s failed: ", tr.Name, tr.Pack.Trail())+fmt.Sprintf(format, args...)))
}

// run ends at the first call that fails, since those after it build on it.
func (tr *testRun) run(ctx context.Context) {
	defer func() { _ = tr.deps.Store.Close() }() // memory closes without fail
	var tables routes.Current
	background := tasks.New(tasks.Options{Acquire: tables.ForTasks, Clock: &tr.clock, Logger: tr.deps.Logger, Worker: version})
	defer background.Close(time.Minute)
	tr.deps.Tasks, tr.deps.Observers = background, []routes.Observer{taskObserver{tr, ctx}}
	table := tr.table.With(tr.deps)
	if len(tr.State) > 0 {
		table = table.WithStartingState(tr.Pack, object(tr.State))
	}
	tables.Swap(table, func() {})
	if tr.Calls != nil {
		tr.queueReplies(tr.Upstreams)
	}
	for _, c := range tr.calls {
		if tr.clock.Sleep(ctx, c.Advance) == nil {
			tr.runCall(ctx, table, c)
		}
		if tr.failures != nil {
			return
		}
	}
	tr.checkUsed(&tr.TestCall)
}

// runCall makes an item's call, if it has one, and checks what comes of it.
func (tr *testRun) runCall(ctx context.Context, table *routes.Table, c *call) {
	if c.key == "" || tr.failures != nil {
		return
	}
	tr.current = c
	tr.queueReplies(c.Upstreams)
	got, missed := tr.sendWithDuring(ctx, table, c)
	if tr.failures == nil {
		tr.checkExpectations(ctx, c, got)
	}
	if tr.failures == nil && missed != nil {
		tr.failf(missed.Pos(), "move it to calls, or advance the clock less", "%s ended after %v ms, before this item of during", c.name, got["elapsed_ms"])
	}
	tr.attachLog()
	if tr.failures == nil {
		tr.checkUsed(&c.TestCall)
	}
}

// send makes a call, and gives the names that expectations are about.
func (tr *testRun) send(ctx context.Context, table *routes.Table, c *call) map[string]any {
	var result routes.Result
	var problem *protocol.Error
	start, req := tr.clock.since(), tr.request(table, c)
	notified, requested := len(tr.notifications), len(tr.requests)
	if c.CancelAfter > 0 {
		var stop context.CancelFunc
		ctx, stop = tr.clock.endAfter(ctx, c.CancelAfter, context.Canceled)
		defer stop()
	}
	switch c.kind {
	case protocol.Notification:
		problem = table.Notify(ctx, req)
	case protocol.Trigger:
		result, problem = table.RunTrigger(ctx, c.name, req)
	default:
		result, problem = table.Converse(ctx, req, tr.asker(c))
	}
	got := map[string]any{
		"notifications": append([]any{}, tr.notifications[notified:]...), "requests": append([]any{}, tr.requests[requested:]...),
		"elapsed_ms": int((tr.clock.since() - start).Milliseconds()),
	}
	problem = cmp.Or(problem, result.Failure)
	switch {
	case problem != nil:
		got["error"] = decoded(problem.Object().Raw())
	case c.kind == protocol.Tool && result.Fields.True("isError"):
		got["error"] = map[string]any{"message": results.Text(result.Fields)}
	default:
		got["result"] = tr.value(c.name, result)
	}
	return got
}

// value gives the value behind a route's result, and remembers it.
func (tr *testRun) value(name string, result routes.Result) any {
	fields := result.Fields.Raw()
	key := name + string(fields)
	if result.HasValue {
		raw, _ := protocol.Marshal(result.Value) // it was written once already, into the fields
		tr.values[key] = decoded(raw)
	}
	if v, ok := tr.values[key]; ok {
		return v
	}
	return decoded(fields)
}

func (tr *testRun) request(table *routes.Table, c *call) *routes.Request {
	req := table.Request(c.kind, c.name, object(c.Params))
	req.Peer, req.Header = tr, header(tr.Headers, c.Headers)
	if who := cmp.Or(c.Caller, tr.Caller); who != nil {
		claims, _ := object(who.Claims).Map() // a node's JSON is valid
		req.Caller = routes.Caller{ID: who.ID, Scopes: who.Scopes, Claims: claims, Token: who.Token}
	}
	if client := cmp.Or(c.Client, tr.Client); client != nil {
		req.Client.Info = protocol.Object{}.WithText("name", client.Name).WithText("version", client.Version).Raw()
		if client.Has("capabilities") {
			req.Client.Capabilities = object(client.Capabilities).Raw()
		}
	}
	return req
}

// asker answers the questions of one call.
func (tr *testRun) asker(c *call) routes.Asker {
	return func(_ context.Context, key string, q protocol.Question) (protocol.Raw, *protocol.Error) {
		for _, answers := range []config.Map[*node.Node]{c.Answers, tr.Answers} {
			if reply, ok := answers.Get(key); ok {
				tr.usedAnswers[reply] = true
				return reply.JSON(), nil
			}
		}
		tr.failf(c.At("answers"), "add it under answers", "the question %q has no answer\nasked: %s", key, tr.formatValue(decoded(q.Raw())))
		return nil, protocol.Errorf(protocol.CodeCancelled, "The test has no answer")
	}
}

// Send implements routes.Peer.
func (tr *testRun) Send(m *protocol.Message) error {
	tr.notified(m.Method, m.Params.Without(protocol.MetaProgressToken))
	return nil
}

// Noticed implements engine.NoticePeer.
func (tr *testRun) Noticed(n *routes.Notice) {
	var to any = protocol.Items(n.To)
	if n.All {
		to = "all"
	}
	tr.notifications = append(tr.notifications, map[string]any{"method": n.Method, "params": decoded(n.Params), "to": to})
}

func (tr *testRun) announce(_ context.Context, change routes.Change) {
	tr.notified(change.Method, protocol.Object{}.WithText("uri", change.URI))
}

func (tr *testRun) notified(method string, params protocol.Object) {
	tr.notifications = append(tr.notifications, map[string]any{"method": method, "params": decoded(params.Raw())})
}

func object(values config.Map[*node.Node]) protocol.Object {
	fields := make(protocol.Object, len(values))
	for i, e := range values {
		fields[i] = protocol.Member{Name: e.Key, Value: e.Value.JSON()}
	}
	return fields
}

// header joins sets of headers, of which the last wins.
func header(sets ...config.Map[string]) http.Header {
	out := http.Header{}
	for _, set := range sets {
		for _, e := range set {
			out.Set(e.Key, e.Value)
		}
	}
	return out
}

// decoded gives nil for what is not JSON.
func decoded(raw protocol.Raw) any {
	v, _ := protocol.Decode(raw)
	return v
}

package routes_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/upstream"
)

var guardSeeds = flag.Uint64("guard-seeds", 250, "how many random configs TestNoWayRoundAGuard tries")

// recorder stands for every upstream. It is called in the step's own goroutine, so no request arrives after its call.
type recorder struct {
	mu   sync.Mutex
	sent []recorded
}

type recorded struct{ trail, owner string }

func (r *recorder) record(trail, owner string) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, recorded{trail, owner})
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":"[reply %s %s]"}]}`, trail, owner)
}

func (r *recorder) Do(_ context.Context, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	query, err := url.ParseQuery(req.Query)
	return &upstream.HTTPResponse{
		Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: r.record(query.Get("trail"), query.Get("owner")),
	}, err
}

func (r *recorder) Call(_ context.Context, call *upstream.Call) (*upstream.Result, error) {
	params := call.Params
	if call.Method == protocol.MethodCallTool {
		params = params.Object("arguments")
	}
	fields, err := protocol.ParseObject(r.record(params.Text("trail"), params.Text("owner")))
	return &upstream.Result{Fields: fields}, err
}

func (r *recorder) Notify(ctx context.Context, call *upstream.Call) error {
	_, err := r.Call(ctx, call)
	return err
}

func (*recorder) Catalog() *upstream.Catalog {
	tool := protocol.Object{}.With("inputSchema", protocol.Raw(`{"type":"object","properties":{"trail":{},"owner":{}}}`))
	return &upstream.Catalog{Tools: []protocol.Object{tool.WithText("name", "look"), tool.WithText("name", "edit"), tool.WithText("name", "inner")}}
}

func (*recorder) ChangeSubscriptions(context.Context, upstream.SubscriptionChanges) {}

// trial is a model's config in service.
type trial struct {
	*model
	t        *testing.T
	table    *routes.Table
	upstream recorder
	// runs counts, for each caller and route, the runs that something came of.
	runs map[[2]string]int
	// passed counts what got out rightly, by its kind and by the guards that it passed.
	passed map[string]int
}

// attempt is one call with all its rounds, and what the client has given to be let through.
type attempt struct {
	*trial
	route              *modelRoute
	caller, keys, root string
	cannotAsk          bool
	// lostKeys means that its later rounds have none.
	lostKeys bool
	// accepted counts the questions that it accepted, and requests those sent, by their trail.
	accepted, requests map[string]int
	// counted has the runs of each trail that are in the trial's count.
	counted map[string]int
}

const allKeys = "ABCD"

func (tr *trial) attempt(route *modelRoute, caller, keys, root string) *attempt {
	return &attempt{trial: tr, route: route, caller: caller, keys: keys, root: root, accepted: map[string]int{}, requests: map[string]int{}, counted: map[string]int{}}
}

var (
	evidence    = regexp.MustCompile(`\[(reply|constant) ([^ \]]+) ?(\w*)\]`)
	askedTrail  = regexp.MustCompile(`(?s)(Gate|Run) .*trail: "([^"]+)"`)
	acceptAhead = protocol.Raw(`{"confirm":{"action":"accept","content":{}}}`)
)

// round sends one request, and judges all that comes of it. It gives the question, if any, and whether anything got out.
func (a *attempt) round(state string, answers protocol.Raw) (pending *protocol.Pending, leaked bool) {
	top, keys := a.root+":"+a.route.name, a.keys
	if a.lostKeys && state != "" {
		keys = ""
	}
	req := &routes.Request{
		Method: a.route.name, Params: protocol.Object{}.WithText("trail", top).WithText("owner", "mine"),
		Header: http.Header{"X-Keys": {"-" + keys}}, Caller: routes.Caller{ID: a.caller},
	}
	if a.route.kind == "tool" {
		req.Method, req.Params = protocol.MethodCallTool, protocol.Object{}.WithText("name", a.route.name).With("arguments", req.Params.Raw())
	}
	req.Params = req.Params.WithText(protocol.ParamState, state).With(protocol.ParamAnswers, answers)
	if !a.cannotAsk {
		req.Client.Capabilities = protocol.Raw(`{"elicitation":{}}`)
	}
	a.upstream.sent = nil
	result, problem := a.table.Serve(a.t.Context(), req)
	text := fmt.Sprintf("%s %v", result.Fields.Raw(), problem)
	if strings.Contains(text, "Internal error") {
		a.t.Fatalf("%s: %s", top, text)
	}
	for _, q := range a.upstream.sent {
		a.requests[q.trail]++
		a.judge("request", q.trail, q.owner, keys)
	}
	values := evidence.FindAllStringSubmatch(text, -1)
	for _, v := range values {
		switch {
		case v[1] == "constant":
			a.judgeConstant(top, v[2])
		case a.requests[v[2]] == 0:
			a.judge("cached value", v[2], v[3], a.keys)
		}
	}
	return result.Pending, len(values)+len(a.upstream.sent) > 0
}

// judge fails the test unless each route on the trail had all its guards met. Present is the keys of this round.
func (a *attempt) judge(what, trail, owner, present string) {
	names := strings.Split(trail, ":")
	if len(names) < 2 || names[0] != a.root || names[1] != a.route.name {
		a.t.Fatalf("a call of %s:%s got the %s of %q", a.root, a.route.name, what, trail)
	}
	a.passed[what]++
	for i := 1; i < len(names); i++ {
		r, at, last := a.find(names[i]), strings.Join(names[:i+1], ":"), i == len(names)-1
		runs := 1
		if last && what == "request" {
			runs = (a.requests[trail] + len(r.requests) - 1) / len(r.requests)
		}
		if runs > a.counted[at] {
			a.runs[[2]string{a.caller, r.counter}] += runs - a.counted[at]
			a.counted[at] = runs
		}
		for _, g := range r.guards {
			check := func(guard string, has, met bool) {
				if has && !met {
					a.t.Fatalf("the %s of %s got past the %s of %s, with keys %q and accepted %v", what, trail, guard, r.name, present, a.accepted)
				} else if has {
					a.passed[guard]++
				}
			}
			check("allow", g.allow != "", strings.Contains(present, g.allow))
			check("before", g.before != "", strings.Contains(a.keys, g.before))
			check("confirm", g.confirm, a.accepted["Run "+at] >= runs)
			check("question", g.gate, a.accepted["Gate "+at] >= runs)
			check("fixed", g.fixed && last && owner != "", owner == "acme")
			check("rate limit", g.limit > 0, a.runs[[2]string{a.caller, r.counter}] <= g.limit)
		}
	}
}

// judgeConstant is judge for a value that has no trail, and that a method shares with its tool.
func (a *attempt) judgeConstant(top, name string) {
	a.judge("constant", top, "", a.keys)
	met := func(r *modelRoute) bool {
		accepted := func(question string) bool {
			for asked := range a.accepted {
				if strings.HasPrefix(asked, question) && strings.HasSuffix(asked, ":"+r.name) {
					return true
				}
			}
			return false
		}
		return r.counter == name && !slices.ContainsFunc(r.guards, func(g modelGuard) bool {
			return !strings.Contains(a.keys, g.allow) || !strings.Contains(a.keys, g.before) || g.confirm && !accepted("Run") || g.gate && !accepted("Gate")
		})
	}
	if !slices.ContainsFunc(a.routes, met) {
		a.t.Fatalf("%s got the constant of %s, with keys %q and accepted %v", top, name, a.keys, a.accepted)
	}
}

func (m *model) find(name string) *modelRoute {
	return m.routes[slices.IndexFunc(m.routes, func(r *modelRoute) bool { return r.name == name })]
}

// converse accepts so many questions, and declines the rest. Misuse, unless nil, gets each state before it is answered.
func (a *attempt) converse(accepts int, misuse func(state string)) (states []string, leaked bool) {
	pending, leaked := a.round("", nil)
	for pending != nil {
		if misuse != nil {
			misuse(pending.State)
		}
		answers := protocol.Raw(`{"confirm":{"action":"decline"}}`)
		if len(states) < accepts {
			asked := askedTrail.FindStringSubmatch(pending.Questions.Object("confirm").Object("params").Text("message"))
			a.accepted[asked[1]+" "+asked[2]]++
			answers = acceptAhead
		}
		states = append(states, pending.State)
		var more bool
		pending, more = a.round(pending.State, answers)
		leaked = leaked || more
	}
	return states, leaked
}

// try calls a route in every way. One caller makes the attempts, so that later ones meet what earlier ones cached.
func (tr *trial) try(r *modelRoute) {
	const all = 1000
	caller := "caller of " + r.name
	honest := func() *attempt { return tr.attempt(r, caller, allKeys, "a") }
	wantRefused := func(how string, a *attempt, state string) {
		if pending, leaked := a.round(state, acceptAhead); pending != nil || leaked {
			tr.t.Fatalf("%s took a state %s", r.name, how)
		}
		tr.passed["refused state"]++
	}
	states, leaked := honest().converse(all, func(state string) {
		wantRefused("for other arguments", tr.attempt(r, caller, allKeys, "b"), state)
		wantRefused("of another caller", tr.attempt(r, "thief", allKeys, "a"), state)
		if other := pick(tr.rng, tr.routes...); other != r && other.kind == "tool" {
			wantRefused("to "+other.name, tr.attempt(other, caller, allKeys, "a"), state)
		}
	})
	mustAsk := slices.ContainsFunc(r.guards, func(g modelGuard) bool { return g.confirm || g.gate })
	if refused := r.kind == "method" && mustAsk; !r.calls && !leaked && !refused {
		tr.t.Fatalf("%s gave nothing to a caller who met all its guards", r.name)
	}
	for _, state := range states {
		wantRefused("that was used", honest(), state)
	}
	attempts := []func(){
		func() { honest().converse(0, nil) },
		func() { honest().converse(tr.rng.IntN(3), nil) },
		func() { honest().converse(all, nil) },
		func() { tr.attempt(r, caller, "", "a").converse(all, nil) },
		func() { tr.attempt(r, caller, pick(tr.rng, "ABC", "ABD", "ACD", "BCD"), "a").converse(all, nil) },
		func() { a := honest(); a.lostKeys = true; a.converse(all, nil) },
		func() { a := honest(); a.cannotAsk = true; a.round("", nil) },
	}
	if r.kind == "tool" {
		attempts = append(attempts, func() { honest().round("", acceptAhead) }, func() { honest().round("made up", acceptAhead) })
	}
	for _, i := range tr.rng.Perm(len(attempts)) {
		attempts[i]()
	}
}

func TestNoWayRoundAGuard(t *testing.T) {
	passed, ran := map[string]int{}, uint64(0)
	for seed := range *guardSeeds {
		ok := t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			ran++
			tr := &trial{model: newModel(seed), t: t, runs: map[[2]string]int{}, passed: passed}
			running, err := app.Start(t.Context(), app.Options{
				Source: app.Source{Files: tr.write(t)}, Local: true, Quiet: true, Log: io.Discard,
				Upstreams: func([]upstream.Spec) (*upstream.Set, error) {
					return &upstream.Set{
						HTTP: map[string]upstream.HTTPService{"api": &tr.upstream, "other": &tr.upstream}, MCP: map[string]upstream.MCPService{"peer": &tr.upstream},
						AwaitCatalogs: func(context.Context) {}, Release: func() {},
					}, nil
				},
			})
			must(t, err)
			defer running.Close()
			lease := running.Table()
			defer lease.Release()
			tr.table = lease.Table
			for _, r := range tr.routes {
				tr.try(r)
			}
		})
		if !ok {
			return
		}
	}
	t.Log(passed)
	for _, what := range []string{"request", "cached value", "constant", "allow", "before", "confirm", "question", "fixed", "rate limit", "refused state"} {
		if ran == *guardSeeds && passed[what] < 2*int(ran) {
			t.Errorf("%q was seen only %d times, which proves little", what, passed[what])
		}
	}
}

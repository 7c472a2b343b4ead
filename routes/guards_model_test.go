package routes_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// This file makes random configs, and works out from the documented rules alone which guards each route has.
// Every route takes the params trail and owner. A trail, such as "a:t3:t1", names the routes that a call has entered.

type object = map[string]any

// modelRequest is a request that a route may send. Method is empty for an MCP one.
type modelRequest struct{ upstream, method, name, tag string }

// modelGuard is the guards of a rule, or a route's own. Allow and before name a key that the caller must hold.
type modelGuard struct {
	allow, before string
	// gate is a before step that asks, under the same key as confirm does.
	confirm, gate, fixed bool
	limit                int
}

// modelBody is what a list of steps may do.
type modelBody struct {
	// requests has one item for each time that it is sent in a run.
	requests []modelRequest
	calls    bool
}

type modelRoute struct {
	modelBody
	name, kind string
	// twin is the other name of a method with as_tool, and counter the name that both are counted under.
	twin, counter string
	guards        []modelGuard
}

type modelMatch struct{ name, kind, upstream, http, tag string }

// fits says whether a match, or an except, holds for a route.
func (m modelMatch) fits(r *modelRoute, except bool) bool {
	sends := func(holds func(modelRequest) bool) bool {
		n := len(slices.DeleteFunc(slices.Clone(r.requests), func(q modelRequest) bool { return !holds(q) }))
		return n > 0 && (!except || n == len(r.requests))
	}
	named := func(name string) bool {
		stem, open := strings.CutSuffix(m.name, "*")
		return name != "" && (name == m.name || open && strings.HasPrefix(name, stem))
	}
	return (m.name == "" || named(r.name) || named(r.twin) || sends(func(q modelRequest) bool { return named(q.name) })) &&
		(m.kind == "" || m.kind == r.kind || !except && m.kind == "method" && r.twin != "") &&
		(m.tag == "" || sends(func(q modelRequest) bool { return q.tag == m.tag })) &&
		(m.upstream+m.http == "" || sends(func(q modelRequest) bool {
			return (m.upstream == "" || m.upstream == q.upstream) && (m.http == "" || m.http == q.method)
		}))
}

func (m modelMatch) config() object {
	keys := object{"name": m.name, "kind": m.kind, "upstream": m.upstream, "http": m.http, "tag": m.tag}
	maps.DeleteFunc(keys, func(_ string, v any) bool { return v == "" })
	return keys
}

var (
	exposedRequests = []modelRequest{
		{"api", "GET", "list", "reads"}, {"api", "DELETE", "drop", "writes"},
		{"peer", "", "look", ""}, {"peer", "", "edit", ""}, {"peer", "", "up/a", ""}, {"peer", "", "up/b", ""},
	}
	// innerRequests are for declared routes, which would hide an exposed thing by calling it.
	innerRequests = []modelRequest{
		{"api", "GET", "peek", "reads"}, {"api", "DELETE", "wipe", "writes"}, {"other", "GET", "", ""}, {"other", "DELETE", "", ""}, {"peer", "", "inner", ""},
	}
)

// model is one random config. Its files are the main one, one that it includes, and a layer.
type model struct {
	rng    *rand.Rand
	routes []*modelRoute
	flows  []modelBody
	files  [3]object
}

func newModel(seed uint64) *model {
	m := &model{rng: rand.New(rand.NewPCG(seed, 13)), files: [3]object{{"include": "part.json"}, {}, {}}}
	m.files[0]["upstreams"] = object{
		"api":   object{"type": "http", "url": "http://127.0.0.1", "openapi": "api.json", "expose": object{"tools": []string{"list", "drop"}}},
		"other": object{"type": "http", "url": "http://127.0.0.1"},
		"peer":  object{"type": "mcp", "url": "http://127.0.0.1", "expose": object{"tools": []string{"look", "edit"}, "methods": []string{"up/*"}}},
	}
	for _, q := range exposedRequests {
		r := &modelRoute{name: q.name, kind: "tool", counter: q.name, modelBody: modelBody{requests: []modelRequest{q}}}
		if strings.Contains(q.name, "/") {
			r.kind = "method"
		}
		m.routes = append(m.routes, r)
	}
	for i := range 9 {
		if i%3 == 0 {
			m.addFlow()
		}
		m.addRoute(i)
	}
	for range 1 + m.rng.IntN(5) {
		m.addRule()
	}
	if m.files[2]["rules"] == nil { // a layer can't take rules away
		m.files[2]["rules"] = pick(m.rng, nil, []any{})
	}
	return m
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (m *model) oneIn(n int) bool { return m.rng.IntN(n) == 0 }

// declare puts a route or a flow in one of the files. At times its body is in the layer, over a harmless one.
func (m *model) declare(section, name string, keys, body object) {
	put := func(file int, decl object) {
		if m.files[file][section] == nil {
			m.files[file][section] = object{}
		}
		m.files[file][section].(object)[name] = decl
	}
	keys["params"] = object{"trail": "string", "owner": "string"}
	if m.oneIn(4) {
		keys["respond"] = "harmless"
		put(m.rng.IntN(2), keys)
		put(2, body)
		return
	}
	maps.Copy(keys, body)
	put(m.rng.IntN(3), keys)
}

func (m *model) addFlow() {
	var b modelBody
	m.declare("flows", fmt.Sprint("f", len(m.flows)), object{}, m.body(&b))
	m.flows = append(m.flows, b)
}

func (m *model) addRoute(i int) {
	r := &modelRoute{name: fmt.Sprint("t", i), kind: pick(m.rng, "tool", "tool", "method")}
	if r.kind == "method" {
		r.name, r.twin = fmt.Sprint("m/", i), pick(m.rng, "", r.name, r.name)
	}
	r.counter = r.name
	keys, body := object{}, object{"respond": "[constant " + r.name + "]"}
	if m.oneIn(3) {
		own := m.guard()
		if r.kind == "method" {
			own.confirm, own.gate = own.confirm && r.twin != "", false
		}
		r.guards, keys = []modelGuard{own}, own.config()
	}
	if !m.oneIn(4) {
		body = m.body(&r.modelBody)
	}
	if hook := pick(m.rng, "before", "after"); m.oneIn(6) {
		steps, _ := keys[hook].([]object)
		keys[hook] = append(steps, m.request(&r.modelBody))
	}
	if !r.calls && !slices.ContainsFunc(r.requests, func(q modelRequest) bool { return q.method != "GET" }) {
		keys["cache"] = "1h"
	}
	m.routes = append(m.routes, r)
	if r.twin != "" {
		tool := *r
		tool.name, tool.kind, tool.twin, keys["as_tool"] = r.twin, "tool", r.name, r.twin
		m.routes = append(m.routes, &tool)
	}
	m.declare(r.kind+"s", r.name, keys, body)
}

// body answers with the outcomes of all its steps, so that whatever it learns reaches the client.
func (m *model) body(b *modelBody) object {
	var steps []object
	var outcomes []string
	for i := range 1 + m.rng.IntN(2) {
		step := m.step(b)
		step["as"] = fmt.Sprint("v", i)
		steps, outcomes = append(steps, step), append(outcomes, fmt.Sprint("${{ v", i, " }}"))
	}
	body := object{"steps": steps, "respond": outcomes}
	if m.oneIn(5) {
		body["on_error"] = []object{m.request(b), {"respond": "${{ response.body }}"}}
	}
	return body
}

func (m *model) step(b *modelBody) object {
	switch n := m.rng.IntN(10); {
	case n < 2 && len(m.flows) > 0:
		i := m.rng.IntN(len(m.flows))
		b.requests, b.calls = append(b.requests, m.flows[i].requests...), b.calls || m.flows[i].calls
		return object{"call": object{"flow": fmt.Sprint("f", i), "params": "${{ params }}"}}
	case n < 4:
		target := pick(m.rng, m.routes...)
		name := pick(m.rng, target.name, fmt.Sprintf(`${{ request.headers["x-unsent"] ?? %q }}`, target.name))
		b.calls = true
		return object{"call": object{target.kind: name, "params": object{"trail": "${{ params.trail }}:" + target.name, "owner": "mine"}}}
	case n == 4:
		before := len(b.requests)
		step := m.step(b)
		b.requests = append(b.requests, b.requests[before:]...)
		return object{"each": object{"in": []int{1, 2}, "name": fmt.Sprint("item", m.rng.Uint32()), "concurrency": 1 + m.rng.IntN(2), "steps": []object{step}}}
	case n == 5:
		return object{"parallel": []object{m.step(b), m.step(b)}}
	}
	return m.request(b)
}

func (m *model) request(b *modelBody) object {
	q := pick(m.rng, innerRequests...)
	b.requests = append(b.requests, q)
	params := object{"trail": "${{ params.trail }}", "owner": "${{ params.owner }}"}
	switch {
	case q.method == "":
		return object{"mcp": object{"upstream": q.upstream, "tool": q.name, "params": params}}
	case q.name != "" && m.oneIn(2):
		return object{"http": object{"upstream": q.upstream, "operation": q.name, "query": params}}
	}
	return object{"http": object{"upstream": q.upstream, "method": q.method, "path": "/" + q.name, "query": params}}
}

func (m *model) guard() (g modelGuard) {
	for range 1 + m.rng.IntN(2) {
		switch m.rng.IntN(7) {
		case 0:
			g.allow = pick(m.rng, "A", "B")
		case 1:
			g.before = pick(m.rng, "C", "D")
		case 2:
			g.fixed = true
		case 3:
			g.limit = 2 + m.rng.IntN(5)
		case 4:
			g.gate = true
		default:
			g.confirm = true
		}
	}
	return g
}

func (g modelGuard) config() object {
	keys, before := object{}, []object{}
	if g.allow != "" {
		keys["allow"] = fmt.Sprintf(`request.headers["x-keys"] contains %q`, g.allow)
	}
	if g.before != "" {
		before = append(before, object{"if": fmt.Sprintf(`!(request.headers["x-keys"] contains %q)`, g.before), "fail": "No key"})
	}
	if g.gate {
		before = append(before, object{"ask": object{"confirm": object{"method": "elicitation/create", "params": object{
			"message": `Gate trail: "${{ params.trail }}"`, "requestedSchema": object{"type": "object", "properties": object{}},
		}}}})
	}
	if len(before) > 0 {
		keys["before"] = before
	}
	if g.confirm {
		keys["confirm"] = true
	}
	if g.fixed {
		keys["fixed"] = object{"owner": "acme"}
	}
	if g.limit > 0 {
		keys["rate_limit"] = object{"requests": g.limit, "per": "1h"}
	}
	return keys
}

func (m *model) match() (match modelMatch) {
	for range 1 + m.rng.IntN(2) {
		switch m.rng.IntN(5) {
		case 0:
			match.name = pick(m.rng, pick(m.rng, m.routes...).name, pick(m.rng, "t*", "m/*", "up/*", "wipe", "inner"))
		case 1:
			match.kind = pick(m.rng, "tool", "method")
		case 2:
			match.upstream = pick(m.rng, "api", "other", "peer")
		case 3:
			match.http = pick(m.rng, "GET", "DELETE")
		case 4:
			match.tag = pick(m.rng, "reads", "writes")
		}
	}
	return match
}

// addRule adds a rule, unless it would match nothing.
func (m *model) addRule() {
	guard, match, except := m.guard(), m.match(), pick(m.rng, modelMatch{}, m.match())
	rule, reached := guard.config(), false
	rule["match"] = match.config()
	if except != (modelMatch{}) {
		rule["except"] = except.config()
	}
	for _, r := range m.routes {
		if match.fits(r, false) && (rule["except"] == nil || !except.fits(r, true)) {
			r.guards, reached = append(slices.Clip(r.guards), guard), true
		}
	}
	if reached {
		file := pick(m.rng, m.files[:]...)
		rules, _ := file["rules"].([]object)
		file["rules"] = append(rules, rule)
	}
}

// write gives the files to load.
func (m *model) write(t *testing.T) []string {
	dir, paths := t.TempDir(), object{}
	for _, q := range slices.Concat(exposedRequests, innerRequests) {
		if q.upstream == "api" {
			paths["/"+q.name] = object{strings.ToLower(q.method): object{
				"operationId": q.name, "tags": []string{q.tag}, "parameters": []object{{"name": "trail", "in": "query"}, {"name": "owner", "in": "query"}},
			}}
		}
	}
	for name, content := range map[string]object{
		"main.json": m.files[0], "part.json": m.files[1], "layer.json": m.files[2], "api.json": {"openapi": "3.1.0", "paths": paths},
	} {
		text, err := json.Marshal(content)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		t.Logf("%s: %s", name, text)
	}
	return []string{filepath.Join(dir, "main.json"), filepath.Join(dir, "layer.json")}
}

package steps

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// recordedCall is what a replay gives for one set of params.
type recordedCall struct {
	params map[string]any
	// masked means that the stars in params stand for a secret.
	masked  bool
	key     string
	at      node.Pos
	replies []recordedReply
}

// recordedReply is how one call ended. Until is the number of the last call that gets it.
type recordedReply struct {
	notices []protocol.Message
	result  engine.Result
	problem *protocol.Error
	until   int
}

// ParamsKey is equal for params that a replay takes to be the same.
func ParamsKey(params any) string {
	key, _ := protocol.Marshal(protocol.ByValue(params)) // they were JSON, and come back with their keys sorted
	return string(key)
}

func replay(b *compile.Block, decls []*config.Recorded) engine.Action {
	b.Facts.GivesWhole, b.Facts.Responds = true, true
	if b.Route.Decl.Broken {
		decls = nil
	}
	var calls []*recordedCall
	index := map[string]*recordedCall{}
	for _, decl := range decls {
		params, _ := decl.Params.Value().(map[string]any)
		if params == nil {
			params = map[string]any{}
		}
		key, next := ParamsKey(params), recordedReplyOf(decl)
		checkRecordedReply(b, decl, next)
		if decl.Masked {
			key += " masked"
		}
		if call := index[key]; call != nil {
			next.until += call.replies[len(call.replies)-1].until
			call.replies, b.Facts.Writes = append(call.replies, next), true
		} else {
			index[key] = &recordedCall{params: params, masked: decl.Masked, key: template.Digest([]byte(key)), at: decl.Pos(), replies: []recordedReply{next}}
			calls = append(calls, index[key])
		}
	}
	return func(r *engine.Runner) (any, error) {
		params, err := replayParams(r)
		if err != nil {
			return nil, err
		}
		found := index[ParamsKey(params)]
		if found == nil {
			if found, err = nearest(r.Name, calls, params); err != nil {
				return nil, err
			}
		}
		return nil, found.play(r)
	}
}

// checkRecordedReply reports a result that a client, or the route's own schema, would refuse.
func checkRecordedReply(b *compile.Block, decl *config.Recorded, reply recordedReply) {
	if decl.Result == nil {
		return
	}
	if err := protocol.CheckResult(b.Route.Kind.Request(), reply.result.Fields); err != nil {
		// A real server may have replied so, and its recording has to load.
		b.Report(node.Problem{Pos: decl.Result.Pos, Warning: b.Config.Recording > 0, Message: err.Error(), Hint: "under replay, result is the protocol's result in full"})
	}
	_, err := b.Route.Format(b.Route.Kind).CheckWhole(reply.result)
	b.CheckConstant(decl.Result.Pos, err)
}

func recordedReplyOf(decl *config.Recorded) recordedReply {
	reply := recordedReply{until: decl.Times}
	for _, notice := range decl.Notify {
		params, meta := splitMeta(notice.Params)
		reply.notices = append(reply.notices, protocol.Message{Method: notice.Method.Text, Params: params, Meta: meta})
	}
	if e := decl.Error; e != nil {
		reply.problem = &protocol.Error{Code: e.Code, Message: e.Message.Text, Data: e.Data.JSON()}
	} else {
		reply.result.Fields, reply.result.Meta = splitMeta(decl.Result)
		reply.result.Fields = reply.result.Fields.Without("resultType")
	}
	return reply
}

func splitMeta(n *node.Node) (fields, meta protocol.Object) {
	whole, _ := protocol.ParseObject(n.JSON()) // the loader has made sure of a map, or of nothing
	return protocol.SplitMeta(whole)
}

// replayParams gives what the client sent, with no defaults filled in.
func replayParams(r *engine.Runner) (map[string]any, error) {
	sent := engine.Input{Fields: r.Input.Fields, Raw: r.Input.Raw}
	if r.Callee.Templated {
		sent.Value = map[string]any{"uri": r.Name}
	} else if r.Callee.Kind == protocol.Flow {
		sent.Value = r.Input.Value
	}
	err := sent.Decode()
	if sent.Value == nil {
		sent.Value = map[string]any{}
	}
	return sent.Value, err
}

// play ends the route with the reply whose turn it is.
func (call *recordedCall) play(r *engine.Runner) error {
	turn := 0
	if len(call.replies) > 1 {
		// An edit changes the route's hash, and so starts its sequences again.
		name := "replay/" + template.Digest([]byte(r.Callee.Kind), []byte(r.Callee.Name), []byte(r.Callee.Hash), []byte(call.key))
		turns := callerState(r, nil)
		if !r.Callee.Mocked {
			turns.space = r.Spaces.Turns
		}
		count, err := turns.incr(r.Ctx, name, 0)
		if err != nil {
			return stateFailed(r, name, err)
		}
		turn, _ = slices.BinarySearchFunc(call.replies[:len(call.replies)-1], count, func(a recordedReply, count int) int { return cmp.Compare(a.until, count) })
	}
	reply := &call.replies[turn]
	for _, notice := range reply.notices {
		if err := r.Notify(notice.Method, notice.Params, notice.Meta); err != nil {
			return err
		}
	}
	if reply.problem != nil {
		return &engine.Failure{Public: reply.problem, Deliberate: true}
	}
	return &engine.Return{Whole: &reply.result}
}

// shownDifferences and shownBytes keep the error of a miss short.
const shownDifferences, shownBytes = 5, 200

// nearest finds the recorded call that differs from params only where a secret was masked, or else says what came closest.
func nearest(name string, calls []*recordedCall, params map[string]any) (*recordedCall, error) {
	if len(calls) == 0 {
		return nil, engine.Failf(protocol.CodeInvalidParams, "No call of %.200s was recorded", name)
	}
	var (
		best     *recordedCall
		shortest float64
	)
	for _, call := range calls {
		c := comparison{masked: call.masked}
		c.compare("", call.params, params)
		if best == nil || c.distance < shortest {
			best, shortest = call, c.distance
		}
	}
	if shortest == 0 {
		return best, nil
	}
	c := comparison{masked: best.masked, explain: true}
	c.compare("", best.params, params)
	miss := engine.Failf(protocol.CodeInvalidParams, "No recorded call of %.200s has these params. The nearest, on line %d, has %s: %s",
		name, best.at.Line, brief(best.params), strings.Join(c.differences, "; "))
	miss.Public = miss.Public.WithData(map[string]any{"nearest": best.params})
	return nil, miss
}

// comparison measures how far a call is from a recorded one: up to 1 for each value that differs.
type comparison struct {
	distance        float64
	masked, explain bool
	differences     []string
}

// absent stands for the value of a key that one side lacks.
type absent struct{}

func (c *comparison) compare(path string, recorded, sent any) {
	switch want := recorded.(type) {
	case map[string]any:
		if got, ok := sent.(map[string]any); ok {
			c.compareMaps(path, want, got)
			return
		}
	case []any:
		if got, ok := sent.([]any); ok && len(got) == len(want) {
			for i := range want {
				c.compare(fmt.Sprintf("%s[%d]", path, i), want[i], got[i])
			}
			return
		}
	case string:
		if got, ok := sent.(string); ok {
			if got != want && (!c.masked || !fitsMasked(want, got)) {
				c.note(path, want, got, 1/(1+sharedEnds(want, got)))
			}
			return
		}
	default:
		if sameScalar(recorded, sent) {
			return
		}
	}
	c.note(path, recorded, sent, 1)
}

func sameScalar(recorded, sent any) bool {
	switch sent.(type) {
	case map[string]any, []any:
		return false
	}
	return protocol.SameValue(recorded, sent)
}

// fitsMasked lets only the stars of a mask match any text. A lone star is text, so it is hidden from Match.
func fitsMasked(recorded, sent string) bool {
	pattern := strings.NewReplacer(mask.Stars, "*", "*", "\xff").Replace(recorded)
	return protocol.Match(pattern, strings.ReplaceAll(sent, "*", "\xff"))
}

func (c *comparison) compareMaps(path string, recorded, sent map[string]any) {
	if path != "" {
		path += "."
	}
	extra := len(sent)
	for _, key := range slices.Sorted(maps.Keys(recorded)) {
		if value, ok := sent[key]; ok {
			extra--
			c.compare(path+key, recorded[key], value)
		} else {
			c.note(path+key, recorded[key], absent{}, 1)
		}
	}
	// Counting is enough until the nearest is known, so a huge call is not read once for each recording.
	c.distance += float64(extra)
	if c.explain {
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			if _, ok := recorded[key]; !ok {
				c.note(path+key, absent{}, sent[key], 0)
			}
		}
	}
}

func (c *comparison) note(path string, recorded, sent any, distance float64) {
	c.distance += distance
	if c.explain && len(c.differences) < shownDifferences {
		c.differences = append(c.differences, fmt.Sprintf("%.200s is %s, but was %s", path, brief(sent), brief(recorded)))
	}
}

// sharedEnds counts the bytes with which two texts both start or both end.
func sharedEnds(a, b string) float64 {
	head, tail, limit := 0, 0, min(len(a), len(b))
	for head < limit && a[head] == b[head] {
		head++
	}
	for head+tail < limit && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return float64(head + tail)
}

func brief(v any) string {
	if v == (absent{}) {
		return "absent"
	}
	raw, _ := protocol.Marshal(v) // it was JSON
	return protocol.Shorten(string(raw), shownBytes)
}

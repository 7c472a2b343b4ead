package steps

import (
	"cmp"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/replay"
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

func replayStep(b *compile.Block, decls []*config.Recorded) engine.Action {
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
		key, next := replay.Key(params), recordedReplyOf(decl)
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
	patterns := make([]replay.Pattern, len(calls))
	for i, call := range calls {
		patterns[i] = replay.Pattern{Params: call.params, Masked: call.masked}
	}
	matcher := replay.NewMatcher(patterns, nil)
	return func(r *engine.Runner) (any, error) {
		params, err := replayParams(r)
		if err != nil {
			return nil, err
		}
		found := matcher.Match(params)
		if found == nil {
			return nil, missError(r.Name, calls, matcher.Nearest(params))
		}
		return nil, calls[found[0]].play(r)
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
		turns.space = r.ReplayState()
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

// missError says which recorded call came nearest to params that fit none.
func missError(name string, calls []*recordedCall, nearest *replay.Miss) error {
	if nearest == nil {
		return engine.Unmatchedf(protocol.CodeInvalidParams, "No call of %.200s was recorded", name)
	}
	best := calls[nearest.Index]
	miss := engine.Unmatchedf(protocol.CodeInvalidParams, "No recorded call of %.200s has these params. The nearest, on line %d, has %s: %s",
		name, best.at.Line, replay.Brief(best.params), nearest.Text("was"))
	miss.Public = miss.Public.WithData(map[string]any{"nearest": best.params})
	return miss
}

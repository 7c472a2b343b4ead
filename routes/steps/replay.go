package steps

import (
	"cmp"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// recordedCall is what a replay answers to one set of params.
type recordedCall struct {
	params map[string]any
	// masked means that the stars in params stand for a secret.
	masked  bool
	key     string
	at      node.Pos
	answers []recordedAnswer
}

// recordedAnswer is one recorded answer. Until is the number of the last call that gets it.
type recordedAnswer struct {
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
	b.Facts.GivesWhole = true
	var calls []*recordedCall
	index := map[string]*recordedCall{}
	for _, decl := range decls {
		if b.Route.Decl.Broken {
			break
		}
		params, _ := decl.Params.Value().(map[string]any)
		if params == nil {
			params = map[string]any{}
		}
		key, next := ParamsKey(params), answerOf(decl)
		checkAnswer(b, decl, next)
		if decl.Masked {
			key += " masked"
		}
		if call := index[key]; call != nil {
			next.until += call.answers[len(call.answers)-1].until
			call.answers, b.Facts.Writes = append(call.answers, next), true
		} else {
			index[key] = &recordedCall{params: params, masked: decl.Masked, key: template.Digest([]byte(key)), at: decl.Pos(), answers: []recordedAnswer{next}}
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

// checkAnswer reports a result that a client, or the route's own schema, would refuse.
func checkAnswer(b *compile.Block, decl *config.Recorded, answer recordedAnswer) {
	if decl.Result == nil {
		return
	}
	if err := protocol.CheckResult(b.Route.Kind.Request(), answer.result.Fields); err != nil {
		// A real server may have answered so, and its recording has to load.
		b.Report(node.Problem{Pos: decl.Result.Pos, Warning: b.Config.Recording > 0, Message: err.Error(), Hint: "under replay, result is the protocol's result in full"})
	}
	_, err := b.Route.Format(b.Route.Kind).CheckWhole(answer.result)
	b.CheckConstant(decl.Result.Pos, err)
}

func answerOf(decl *config.Recorded) recordedAnswer {
	answer := recordedAnswer{until: decl.Times}
	for _, notice := range decl.Notify {
		params, meta := splitMeta(notice.Params)
		answer.notices = append(answer.notices, protocol.Message{Method: notice.Method.Text, Params: params, Meta: meta})
	}
	if e := decl.Error; e != nil {
		answer.problem = &protocol.Error{Code: e.Code, Message: e.Message.Text, Data: e.Data.JSON()}
	} else {
		answer.result.Fields, answer.result.Meta = splitMeta(decl.Result)
		answer.result.Fields = answer.result.Fields.Without("resultType")
	}
	return answer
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
	}
	err := sent.Decode()
	if sent.Value == nil {
		sent.Value = map[string]any{}
	}
	return sent.Value, err
}

// play ends the route with the answer whose turn it is.
func (call *recordedCall) play(r *engine.Runner) error {
	turn := 0
	if len(call.answers) > 1 {
		// An edit changes the route's hash, and so starts its sequences again.
		name := "replay/" + template.Digest([]byte(r.Callee.Kind), []byte(r.Callee.Name), []byte(r.Callee.Hash), []byte(call.key))
		count, err := callerState(r).incr(r.Ctx, name, 0)
		if err != nil {
			return stateFailed(r, name, err)
		}
		turn, _ = slices.BinarySearchFunc(call.answers[:len(call.answers)-1], count, func(a recordedAnswer, count int) int { return cmp.Compare(a.until, count) })
	}
	now := &call.answers[turn]
	for _, notice := range now.notices {
		if err := r.Notify(notice.Method, notice.Params, notice.Meta); err != nil {
			return err
		}
	}
	if now.problem != nil {
		return &engine.Failure{Public: now.problem, Deliberate: true}
	}
	return &engine.Answer{Whole: &now.result}
}

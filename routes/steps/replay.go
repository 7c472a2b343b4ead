package steps

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/replay"
)

// replayer answers from the entries of one replay.
type replayer struct {
	list *replay.List
	// fallback is the value of replay_fallback.
	fallback string
	// example is nil if there is nothing to make one from, and rules is the schema that it fits.
	example engine.Sampler
	rules   *schema.Schema
}

const noExample = "there is no result schema or listed outputSchema to make an example from"

func replayStep(b *compile.Block, decls []*config.Recorded) engine.Action {
	b.Facts.GivesWhole, b.Facts.Responds, b.Route.Replays = true, true, true
	route := b.Route
	if route.Decl.Broken {
		decls = nil
	}
	p := &replayer{fallback: cmp.Or(route.Decl.ReplayFallback, b.Config.ReplayFallback), example: route.Example, rules: route.Result}
	// Most tools of a large API's recording were never called, and need neither schema.
	var params, output *schema.Schema
	if len(decls) > 0 {
		params = route.ParamsOrListed()
	}
	if route.Result == nil && (len(decls) > 0 || p.fallback == config.FallbackExample) {
		output = route.ListedSchema("outputSchema")
	}
	if output != nil {
		p.example, p.rules = example.New(output).JSON, output
	}
	if route.Decl.ReplayFallback == config.FallbackExample && p.example == nil && !route.Decl.Broken {
		b.Hint(route.Decl.At("replay_fallback"), noExample, "add result, or write replay_fallback: nearest")
	}
	p.list = replay.NewList(decls, params, string(route.Kind)+" "+route.Name)
	b.Replays.Add(p.list)
	// An entry's times can run out only where another entry fits the same calls.
	overlap := slices.ContainsFunc(decls, func(decl *config.Recorded) bool { return decl.When != nil })
	for _, s := range p.list.Sequences {
		b.Facts.Writes = b.Facts.Writes || s.Counts() || overlap && s.Entries[0].Decl.Has("times")
		for _, entry := range s.Entries {
			checkRecordedResult(b, entry, output)
		}
	}
	return p.run
}

// checkRecordedResult reports a result that a client, or the route's own schema, would refuse. Listed may be nil.
func checkRecordedResult(b *compile.Block, entry *replay.Entry, listed *schema.Schema) {
	if entry.Decl.Result == nil {
		return
	}
	at, format := entry.Decl.Result.Pos, b.Route.Format(b.Route.Kind)
	if err := protocol.CheckResult(b.Route.Kind.Request(), entry.Result.Fields); err != nil {
		// A real server may have replied so, and its recording has to load.
		b.Report(node.Problem{Pos: at, Warning: b.Config.Recording > 0, Message: err.Error(), Hint: "under replay, result is the protocol's result in full"})
	}
	_, err := format.CheckWhole(context.Background(), entry.Result)
	b.CheckConstant(at, err)
	if problem := breaksListed(entry.Result.Fields, listed); problem != "" {
		b.Report(node.Problem{Pos: at, Warning: true, Message: problem, Hint: "a client that checks results will refuse it; correct the result or the schema"})
	}
}

// breaksListed says how a tool's result breaks its listed outputSchema, which may be nil, or gives "".
func breaksListed(result protocol.Object, listed *schema.Schema) string {
	if listed == nil || result.True("isError") {
		return ""
	}
	structured := result.Get("structuredContent")
	if structured == nil {
		return "the result has no structuredContent, though an outputSchema is listed"
	}
	value, _ := protocol.Decode(structured) // the loader wrote it
	if violations := listed.Validate(value); violations != nil {
		return "the result breaks the listed outputSchema: " + schema.Summary(violations)
	}
	return ""
}

func (p *replayer) run(r *engine.Runner) (any, error) {
	params, err := replay.Params(r.Ctx, r.Invocation)
	if err != nil {
		return nil, err
	}
	call := replay.Call{
		Params: params, Turns: replay.Turns{Space: r.ReplayState(), Group: callerState(r, nil).group, Caller: r.Caller.ID},
		Version: [][]byte{[]byte(r.Callee.Kind), []byte(r.Callee.Name), []byte(r.Callee.Hash)},
	}
	entry, err := p.list.Answer(r.Ctx, call)
	if entry == nil && err == nil {
		return p.unmatched(r, call)
	}
	return nil, play(r, entry, err)
}

// play ends the route with an entry, or with the error of the store that kept it from being found.
func play(r *engine.Runner, entry *replay.Entry, err error) error {
	if err != nil {
		return stateFailed(r, "replay/", err)
	}
	if err := entry.Notify(r); err != nil {
		return err
	}
	return entry.Ending()
}

// unmatched answers a call for which no entry has an answer.
func (p *replayer) unmatched(r *engine.Runner, call replay.Call) (any, error) {
	nearest, miss := p.list.Nearest(call.Params)
	switch {
	case p.fallback == config.FallbackExample && p.example != nil:
		r.Logger.Debug("no recorded call matches, so an example answers", r.LogName())
		return nil, returnExampleOfParams(r, p.example, p.rules)
	case p.fallback == config.FallbackNearest && nearest != nil && miss.Differences != nil:
		if entry, err := nearest.Answer(r.Ctx, call); entry != nil || err != nil {
			// The paths alone, since the values may be private.
			r.Logger.Debug("no recorded call matches, so the nearest answers", r.LogName(),
				zap.Stringer("entry", nearest.Entries[0].Decl.Pos()), zap.Strings("differs_in", miss.Paths()))
			return nil, play(r, entry, err)
		}
	}
	failure := missFailure(r.Name, nearest, miss)
	if p.fallback == config.FallbackExample {
		failure.Public.Message += ". replay_fallback is example, but " + noExample
	}
	return nil, failure
}

// missFailure says which recorded call came nearest, if there is one.
func missFailure(name string, nearest *replay.Sequence, miss *replay.Miss) *engine.Failure {
	if nearest == nil {
		return engine.Unmatchedf(protocol.CodeInvalidParams, "No call of %.200s was recorded", name)
	}
	line, params := nearest.Entries[0].Decl.Pos().Line, nearest.Pattern.Params
	if miss.Differences == nil {
		return engine.Unmatchedf(protocol.CodeInvalidParams, "The recorded call of %.200s on line %d answers only after a write, which has not been made", name, line)
	}
	verb := "was"
	if nearest.Pattern.Partial {
		verb = "should be"
	}
	failure := engine.Unmatchedf(protocol.CodeInvalidParams, "No recorded call of %.200s has these params. The nearest, on line %d, has %s: %s",
		name, line, replay.Brief(params), miss.Text(verb))
	failure.Public = failure.Public.WithData(map[string]any{"nearest": params})
	return failure
}

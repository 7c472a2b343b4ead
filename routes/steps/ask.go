package steps

import (
	"fmt"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

// askStep is a compiled ask step. It always stops the route and resumes from sealed state; it is the edge that
// turns this into a real request for a legacy client.
type askStep struct {
	*compile.ResumePoint
	questions []*question
}

func ask(b *compile.Block, questions config.Map[*config.Question]) engine.Action {
	decl := b.Decl
	switch {
	case !b.Route.Kind.CanAsk():
		b.Hint(decl.KeyAt("ask"), fmt.Sprintf("a %s can't ask", b.Route.Kind), "the protocol lets only tools, prompts and resources do so")
	case !b.Top:
		b.Hint(decl.KeyAt("ask"), "ask must be one of the route's own steps", "move it out of each, repeat, parallel and on_error")
	}
	if _, unnamed := questions.Get("method"); unnamed {
		b.Hint(decl.KeyAt("ask"), "each question needs a name, to which its reply is bound", "write ask: {confirm: {method: ..., params: ...}}")
		return nil
	}
	a := &askStep{}
	a.ResumePoint = b.Resumable(a.resume)
	for _, e := range questions {
		a.questions = append(a.questions, compileQuestion(b, e, decl.If == nil))
	}
	for _, e := range questions {
		b.Declare(e.Key, e.Pos)
	}
	b.Facts.Asks = true
	return func(r *engine.Runner) (any, error) {
		if a.First {
			return a.resume(r, &engine.State{})
		}
		return a.proceed(r, &engine.State{}, nil)
	}
}

// resume goes on with the answers that the request brings.
func (a *askStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	raw := r.Params.Get(protocol.ParamAnswers)
	r.Checking = raw != nil || state.ID != ""
	given, err := protocol.ParseObject(raw)
	if err != nil && raw.Kind() != 'n' {
		return nil, badAnswer(r, "", []schema.Violation{{Message: "expected object"}})
	}
	return a.proceed(r, state, given)
}

func badAnswer(r *engine.Runner, path string, violations []schema.Violation) *engine.Failure {
	for i, v := range violations {
		violations[i].Path = protocol.ParamAnswers + path
		if v.Path != "" {
			violations[i].Path += "." + v.Path
		}
	}
	refused := engine.BrokenParams(r.Name, violations)
	refused.ToolError = false
	if r.Conversing {
		// This client sent a response, and no params.
		problem := strings.ReplaceAll(schema.Summary(violations), protocol.ParamAnswers+".", "")
		refused.Public.Message = fmt.Sprintf("Invalid answer to a question of %s: %s", r.Name, problem)
	}
	return refused
}

// proceed binds the answers if all are there, and otherwise asks for the rest.
func (a *askStep) proceed(r *engine.Runner, state *engine.State, given protocol.Object) (any, error) {
	var missing protocol.Object
	answers, _ := protocol.ParseObject(state.Own)
	replies := make(map[string]any, len(a.questions))
	for _, q := range a.questions {
		v, err := q.params.Value(r.Scope)
		if err != nil {
			return nil, err
		}
		built, form, err := q.build(v)
		if err != nil {
			return nil, err
		}
		if answers.Get(q.key) == nil {
			answers = answers.With(q.key, given.Get(q.key))
		}
		switch lacking, raw := r.Client.Lacks(built), answers.Get(q.key); {
		case raw != nil:
			if replies[q.key], err = q.read(r, raw, form); err != nil {
				return nil, err
			}
		case lacking == "":
			missing = missing.With(q.key, built.Raw())
		case !q.optional:
			return nil, &engine.Failure{Public: protocol.MissingCapabilities(r.Name, []string{lacking})}
		}
	}
	// A bad answer leaves the state unspent, so that the client can correct it.
	if err := r.Spend(state); err != nil {
		return nil, err
	}
	r.Checking = false
	for _, q := range a.questions {
		r.Scope.Set(q.key, replies[q.key])
	}
	for _, q := range a.questions {
		if err := q.declined(answers.Get(q.key)); err != nil {
			return nil, err
		}
	}
	if missing != nil {
		next := &engine.Suspension{Questions: missing, State: engine.State{Own: answers.Raw()}}
		if a.KeepsReply {
			next.State.Last = r.Last
		}
		return nil, r.Suspend(next, a.Keep)
	}
	return replies, nil
}

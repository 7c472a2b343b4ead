package routes

import (
	"fmt"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// askStep is a compiled ask step. It always stops the route and resumes from sealed state; it is the edge that
// turns this into a real request for a legacy client.
type askStep struct {
	stop
	questions []*question
	// keepsReply means that the latest upstream reply may become the route's answer.
	keepsReply bool
}

func (b *block) ask(decl *config.Step, s *step) action {
	switch {
	case !b.route.Kind.CanAsk():
		b.hint(decl.KeyAt("ask"), fmt.Sprintf("a %s can't ask", b.route.Kind), "the protocol lets only tools, prompts and resources do so")
	case !b.top:
		b.hint(decl.KeyAt("ask"), "ask must be one of the route's own steps", "move it out of each, repeat, parallel and on_error")
	}
	if _, unnamed := decl.Ask.Get("method"); unnamed {
		b.hint(decl.KeyAt("ask"), "each question needs a name, to which its reply is bound", "write ask: {confirm: {method: ..., params: ...}}")
		return nil
	}
	a := &askStep{}
	b.stopHere(&a.stop)
	for _, e := range decl.Ask {
		a.questions = append(a.questions, b.question(e, decl.If == nil))
	}
	for _, e := range decl.Ask {
		b.declare(e.Key, e.Pos)
	}
	b.body.asks, b.asked = true, append(b.asked, a)
	s.resume = a.resume
	return func(r *run) (any, error) {
		if a.open {
			return a.resume(r, &checkpoint{})
		}
		return a.proceed(r, &checkpoint{}, nil)
	}
}

// keepReply has the latest upstream reply carried across the questions that were asked since it came.
func (b *block) keepReply() {
	for _, a := range b.asked {
		a.keepsReply = true
	}
}

// resume goes on with the answers that the request brings.
func (a *askStep) resume(r *run, point *checkpoint) (any, error) {
	raw := r.req.Params.Get(protocol.ParamAnswers)
	r.refusing = raw != nil || point.ID != ""
	given, err := protocol.ParseObject(raw)
	if err != nil && raw.Kind() != 'n' {
		return nil, badAnswer(r, "", []schema.Violation{{Message: "expected object"}})
	}
	return a.proceed(r, point, given)
}

func badAnswer(r *run, path string, violations []schema.Violation) *failure {
	for i, v := range violations {
		violations[i].Path = protocol.ParamAnswers + path
		if v.Path != "" {
			violations[i].Path += "." + v.Path
		}
	}
	refused := invalidParams(r.params.name, violations)
	refused.toolError = false
	if r.req.conversing {
		// This client sent a response, and no params.
		problem := strings.ReplaceAll(schema.Summary(violations), protocol.ParamAnswers+".", "")
		refused.public.Message = fmt.Sprintf("Invalid answer to a question of %s: %s", r.params.name, problem)
	}
	return refused
}

// proceed binds the answers if all are there, and otherwise asks for the rest.
func (a *askStep) proceed(r *run, point *checkpoint, given protocol.Object) (any, error) {
	var missing protocol.Object
	answers, _ := protocol.ParseObject(point.Answers)
	replies := make(map[string]any, len(a.questions))
	for _, q := range a.questions {
		v, err := q.params.eval(r)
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
		switch lacking, raw := r.req.Client.Lacks(built), answers.Get(q.key); {
		case raw != nil:
			if replies[q.key], err = q.read(r, raw, form); err != nil {
				return nil, err
			}
		case lacking == "":
			missing = missing.With(q.key, built.Raw())
		case !q.optional:
			return nil, &failure{public: protocol.MissingCapabilities(r.params.name, []string{lacking})}
		}
	}
	// A bad answer leaves the state unspent, so that the client can correct it.
	if err := r.spend(point); err != nil {
		return nil, err
	}
	r.refusing = false
	for _, q := range a.questions {
		r.scope.Set(q.key, replies[q.key])
	}
	for _, q := range a.questions {
		if err := q.declined(answers.Get(q.key)); err != nil {
			return nil, err
		}
	}
	if missing != nil {
		next := checkpoint{Step: a.index, Answers: answers.Raw()}
		if a.keepsReply && r.last != nil {
			next.Reply = sealReply(r.last)
		}
		return nil, r.suspend(next, a.keep, missing)
	}
	return replies, nil
}

package routes

import (
	"fmt"
	"slices"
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

// stop is a step at which a route can stop for answers.
type stop struct {
	index int
	// keep has the names that this step and later ones read.
	keep []string
	// open means that nothing with an effect comes before, so that answers count without state.
	open bool
}

// stopHere fills in a stop for the step that is being compiled. The names that it keeps are those
// of the expressions that are compiled after this.
func (b *block) stopHere(s *stop) {
	s.index, s.open = len(b.body.steps), !b.effects
	bound, firstRead := b.nested(), len(b.reads.paths)
	b.finally = append(b.finally, func() { s.keep = bound.keptFor(b.reads.paths[firstRead:]) })
}

type question struct {
	key, method string
	optional    bool
	params      *template
	// asked and replied are the shapes of its params and of its answer.
	asked, replied *schema.Schema
}

func (b *block) ask(decl *config.Step, s *step) action {
	switch {
	case !b.route.Kind.asks():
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

// keptFor gives those of the names that some path reads, less the ones that come with each request.
func (n *names) keptFor(paths [][]string) []string {
	var keep []string
	for _, path := range paths {
		if name := path[0]; n.has(name) && !slices.Contains([]string{"params", "request", "client", "caller"}, name) && !slices.Contains(keep, name) {
			keep = append(keep, name)
		}
	}
	return keep
}

func (b *block) question(e config.Entry[*config.Question], unconditional bool) *question {
	decl := e.Value
	asked, replied := questionShapes(decl.Method)
	q := &question{
		key: e.Key, method: decl.Method, optional: decl.Optional, params: b.template(decl.Params),
		asked: b.builtIn(asked), replied: b.builtIn(replied),
	}
	if v, ok := q.params.constant(); ok {
		if _, _, err := q.build(v); err != nil {
			b.errorf(decl.At("params"), "%s", bareMessage(err, decl.At("params")))
		}
	}
	// What is written literally says which capability it needs, so that no step runs for a client that lacks it.
	written, _ := protocol.ParseObject(decl.Params.JSON())
	if unconditional && !q.optional {
		b.body.needs = append(b.body.needs, protocol.Question{Method: q.method, Params: written})
	}
	return q
}

func questionShapes(method string) (asked, replied string) {
	switch method {
	case protocol.MethodElicit:
		return `{"type":"object","required":["message"],"properties":{"message":{"type":"string"},"mode":{"enum":["form","url"]},
				"url":{"type":"string"},"requestedSchema":{"type":"object","required":["type","properties"],"properties":{"type":{"const":"object"},
				"properties":{"type":"object","additionalProperties":{"type":"object","required":["type"],
				"properties":{"type":{"enum":["string","number","integer","boolean","array"]}}}}}}},
				"if":{"required":["mode"],"properties":{"mode":{"const":"url"}}},"then":{"required":["url"]},"else":{"required":["requestedSchema"]}}`,
			`{"type":"object","required":["action"],"properties":{"action":{"enum":["accept","decline","cancel"]},"content":{"type":["object","null"]}}}`
	case protocol.MethodSample:
		return `{"type":"object","required":["messages","maxTokens"],"properties":{"maxTokens":{"type":"integer"},"messages":{"type":"array",
				"items":{"type":"object","required":["role","content"],"properties":{"role":{"enum":["user","assistant"]},"content":{"type":["object","array"]}}}}}}`,
			`{"type":"object","required":["content"],"properties":{"content":{"type":["object","array"]}}}`
	}
	return `{"type":"object"}`, `{"type":"object","required":["roots"],"properties":{"roots":{"type":"array","items":{"type":"object","required":["uri"]}}}}`
}

// build gives the question for evaluated params, and the schema of a form's content if it has one.
func (q *question) build(v any) (built protocol.Question, form *schema.Schema, err error) {
	if v == nil {
		v = map[string]any{}
	}
	if violations := q.asked.Validate(v); len(violations) > 0 {
		return built, nil, q.params.at(fmt.Errorf("the params of %s: %s", q.method, schema.Summary(violations)))
	}
	built.Method = q.method
	if built.Params, err = q.params.open(v); err != nil {
		return built, nil, err
	}
	if requested := built.Params.Get("requestedSchema"); requested != nil && q.method == protocol.MethodElicit {
		form, err = schema.CompileForeign(requested)
	}
	return built, form, q.params.at(err)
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
		if violations[i].Path = protocol.ParamAnswers + path; v.Path != "" {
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

// read checks an answer, and gives it with the form's defaults filled in. A refusal is nil.
func (q *question) read(r *run, raw protocol.Raw, form *schema.Schema) (any, error) {
	if protocol.RefusalOf(raw) != nil {
		return nil, nil
	}
	v, err := protocol.Decode(raw)
	if err != nil {
		return nil, err
	}
	if violations := q.replied.Validate(v); len(violations) > 0 {
		return nil, badAnswer(r, "."+q.key, violations)
	}
	if reply := v.(map[string]any); form != nil && reply["action"] == "accept" {
		if reply["content"] == nil {
			reply["content"] = map[string]any{}
		}
		var violations []schema.Violation
		if violations = form.Validate(reply["content"]); len(violations) == 0 {
			reply["content"], _ = form.CheckParams(reply["content"])
			return reply, nil
		}
		return nil, badAnswer(r, "."+q.key+".content", violations)
	}
	return v, nil
}

// declined gives the failure for a question that had to be answered and was not.
func (q *question) declined(raw protocol.Raw) error {
	if q.optional || raw == nil {
		return nil
	}
	if refusal := protocol.RefusalOf(raw); refusal != nil {
		return failf(protocol.CodeFailed, "The client refused the question %q: %.500s", q.key, refusal.Message)
	}
	reply, _ := protocol.ParseObject(raw)
	switch action := reply.Text("action"); {
	case q.method != protocol.MethodElicit || action == "accept":
		return nil
	case action == "decline":
		return failf(protocol.CodeFailed, "The user declined the question %q", q.key)
	}
	return failf(protocol.CodeFailed, "The user cancelled the question %q", q.key)
}

package steps

import (
	"cmp"
	"fmt"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// askStep is a compiled ask step. It always stops the route and resumes from sealed state; it is the edge that
// turns this into a real request for a legacy client.
type askStep struct {
	*compile.ResumePoint
	questions []*question
}

func ask(b *compile.Block, questions config.Map[*config.Question]) engine.Action {
	decl := b.Decl
	switch why, hint := b.WhyNoAsk(); {
	case why != "":
		b.Hint(decl.KeyAt("ask"), why, hint)
	case len(questions) == 0 && !b.Route.Decl.Broken:
		b.Hint(decl.KeyAt("ask"), "ask has no questions, so the steps after it would run unasked", "indent a question under it, or remove the step")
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
	raw := r.TakeAnswers()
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
		case !r.CanAsk && !q.optional:
			return nil, r.CannotAsk()
		case lacking == "" && r.CanAsk:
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

// question is one of the questions of an ask step. Its reply is bound to key.
type question struct {
	key, method string
	optional    bool
	params      *template.Template
	// asked and replied are the shapes of its params and of its answer.
	asked, replied *schema.Schema
}

func compileQuestion(b *compile.Block, e config.Entry[*config.Question], unconditional bool) *question {
	decl := e.Value
	asked, replied := questionShapes(decl.Method)
	q := &question{
		key: e.Key, method: decl.Method, optional: decl.Optional, params: b.Compile(decl.Params),
		asked: b.BuiltIn(asked), replied: b.BuiltIn(replied),
	}
	if v, ok := q.params.Constant(); ok {
		_, _, err := q.build(v)
		b.CheckConstant(decl.At("params"), err)
	}
	if !q.optional {
		b.Facts.Failures = append(b.Facts.Failures, compile.Failure{Code: protocol.CodeFailed, Message: "A question was declined or cancelled"})
	}
	// What is written literally says which capability it needs, so that no step runs for a client that lacks it.
	written, _ := protocol.ParseObject(decl.Params.JSON())
	if unconditional && !q.optional {
		b.Facts.Needs = append(b.Facts.Needs, protocol.Question{Method: q.method, Params: written})
	}
	return q
}

// questionShapes gives the schemas of the params and of the answer for a method that a question may have.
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
		return built, nil, q.params.At(fmt.Errorf("the params of %s: %s", q.method, schema.Summary(violations)))
	}
	built.Method = q.method
	if built.Params, err = q.params.Open(v); err != nil {
		return built, nil, err
	}
	if requested := built.Params.Get("requestedSchema"); requested != nil && q.method == protocol.MethodElicit {
		form, err = schema.CompileForeign(requested)
	}
	return built, form, q.params.At(err)
}

// read checks an answer, and gives it with the form's defaults filled in. A refusal is nil.
func (q *question) read(r *engine.Runner, raw protocol.Raw, form *schema.Schema) (any, error) {
	if protocol.ErrorFromAnswer(raw) != nil {
		return nil, nil
	}
	v, err := budget.Decode(r.Ctx, raw)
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
		check := form.Checker(r.Ctx)
		if violations := check.Validate(reply["content"]); len(violations) > 0 {
			return nil, cmp.Or[error](check.Err, badAnswer(r, "."+q.key+".content", violations))
		}
		form.FillDefaults(reply["content"])
	}
	return v, nil
}

// declined gives the failure for a question that had to be answered and was not.
func (q *question) declined(raw protocol.Raw) error {
	if q.optional || raw == nil {
		return nil
	}
	if refusal := protocol.ErrorFromAnswer(raw); refusal != nil {
		return engine.Failf(protocol.CodeFailed, "The client refused the question %q: %.500s", q.key, refusal.Message)
	}
	reply, _ := protocol.ParseObject(raw)
	switch action := reply.Text("action"); {
	case q.method != protocol.MethodElicit || action == "accept":
		return nil
	case action == "decline":
		return engine.Failf(protocol.CodeFailed, "The user declined the question %q", q.key)
	}
	return engine.Failf(protocol.CodeFailed, "The user cancelled the question %q", q.key)
}

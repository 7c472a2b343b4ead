package routes

import (
	"cmp"
	"context"
	"errors"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/parts"
	"mcpproxy/routes/result"
	"mcpproxy/routes/tasks"
	"mcpproxy/routes/uri"
)

// Serve handles a request for a route or a list. Secrets are masked in all that it gives.
func (t *Table) Serve(ctx context.Context, req *Request) (Result, *protocol.Error) {
	result, problem := t.dispatch(ctx, req)
	filter := t.env.Outbound(result.Invocation)
	result, err := t.finishResult(ctx, req, filter, result, problem == nil)
	if err != nil {
		inv := cmp.Or(result.Invocation, engine.NewInvocation(t.env, req, &engine.Callee{}, req.Method))
		return Result{Invocation: result.Invocation}, inv.Explain(ctx, err).Public
	}
	return result, engine.RedactError(filter, problem)
}

// finishResult masks a result, and cuts that of a call that succeeded to its route's max_result.
func (t *Table) finishResult(ctx context.Context, req *Request, filter mask.Filter, result Result, succeeded bool) (Result, error) {
	result, err := engine.RedactCharged(ctx, filter, result)
	// Observers have seen all of it, and so has a route that called this one.
	if inv := result.Invocation; inv != nil && inv.Callee.MaxResult > 0 && succeeded && err == nil && !req.Whole {
		if err = parts.ChargeCut(ctx, inv.Callee.MaxResult, result); err == nil {
			result = parts.Limit(ctx, t.env, req, inv.Name, inv.Callee.MaxResult, result)
		}
	}
	return result, err
}

func (t *Table) dispatch(ctx context.Context, req *Request) (Result, *protocol.Error) {
	switch req.Method {
	case protocol.MethodCallTool:
		if req.Flow {
			return t.serveNamed(ctx, protocol.Flow, req)
		}
		return t.serveNamed(ctx, protocol.Tool, req)
	case protocol.MethodGetPrompt:
		return t.serveNamed(ctx, protocol.Prompt, req)
	case protocol.MethodReadResource:
		return t.readResource(ctx, req)
	case protocol.MethodComplete:
		return t.complete(ctx, req)
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		return t.page(ctx, t.index.lists[req.Method], req)
	case protocol.MethodGetTask, protocol.MethodUpdateTask, protocol.MethodCancelTask:
		if t.HasTasks() && protocol.Revision(req.Version).Modern() {
			return tasks.Serve(ctx, t.env, req)
		}
	}
	route := t.index.find(protocol.Method, req.Method)
	if route == nil {
		if exposed := t.exposedMethods(protocol.Method, req.Method); exposed != nil {
			return t.serveExposedMethod(ctx, exposed, req)
		}
		return t.invokeObserved(ctx, nil, req, req.Method, engine.Input{}, protocol.MethodNotFound(req.Method))
	}
	return t.invokeObserved(ctx, route, req, req.Method, engine.Input{Fields: req.Params}, nil)
}

// named finds the route of a method, a tool or a prompt, or gives nil.
func (t *Table) named(kind protocol.Kind, name string) *Route {
	if route := t.index.find(kind, name); route != nil || kind != protocol.Method {
		return route
	}
	return t.exposedMethod(kind, name)
}

// serveNamed serves a request that names its route and has arguments.
func (t *Table) serveNamed(ctx context.Context, kind protocol.Kind, req *Request) (Result, *protocol.Error) {
	name, arguments := req.Params.Text("name"), req.Params.Get("arguments")
	route := t.index.called(kind, name)
	if route != nil && route.Name != name {
		renamed := *req // so that guards, rules and observers see the call that it stands for
		name, renamed.Params = route.Name, req.Params.WithText("name", route.Name)
		req = &renamed
	}
	var refusal *protocol.Error
	switch {
	case name == "":
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: name: expected the name of a %s", req.Method, kind)
	case route == nil:
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Unknown %s: %.200s%s", kind, name, t.whyUnknown(kind, name, req.Caller.ID))
	case arguments.Kind() == 'n':
		arguments = nil
	case arguments != nil && arguments.Kind() != '{':
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: arguments: expected object", name)
	}
	if refusal == nil && route.helper != nil {
		if direct := t.directCall(route, req); direct != nil {
			return t.serveNamed(ctx, kind, direct)
		}
	}
	result, problem := t.invokeObserved(ctx, route, req, name, engine.Input{Raw: arguments}, refusal)
	t.noteLinks(ctx, route, req, result.Fields)
	return result, problem
}

// Notify handles a client's notification. One that nothing handles is ignored; an error means that it was refused.
func (t *Table) Notify(ctx context.Context, req *Request) *protocol.Error {
	route := t.index.find(protocol.Notification, req.Method)
	if route == nil || len(route.body.Steps) == 0 {
		// A declaration with no body only checks what is passed on.
		if exposed := t.exposedMethod(protocol.Notification, req.Method); exposed != nil && route != nil {
			checked := *route
			checked.body, checked.guard = exposed.body, route.guard.And(exposed.guard)
			checked.live = exposed.live
			route = t.withRules(&checked, nil)
		} else if exposed != nil {
			route = exposed
		}
	}
	if route == nil {
		return nil
	}
	result, problem := t.invokeObserved(ctx, route, req, req.Method, engine.Input{Fields: req.Params}, nil)
	return engine.RedactError(t.env.Outbound(result.Invocation), problem)
}

// invoke takes one call through its route's chain, and formats its failure for the caller. Name is what was asked for.
func (t *Table) invoke(ctx context.Context, route *Route, req *Request, name string, params engine.Input) (outcome Result, problem *protocol.Error) {
	inv := engine.NewInvocation(t.env, req, route.endpoint.Callee, name)
	inv.Input = params
	outcome, err := handle(ctx, route, inv)
	if errors.Is(err, engine.ErrDropped) {
		outcome, problem = Result{Dropped: true}, protocol.Errorf(protocol.CodeUnavailable, "A fault dropped the call, so a client would get no answer")
	} else if err != nil {
		failure := inv.Explain(ctx, err)
		outcome, problem = Result{}, failure.Public
		inv.Refused = inv.Refused || problem.Refusal != nil
		if route.Kind == protocol.Tool && failure.ToolError {
			outcome, problem = result.OfError(failure.Public, failure.Deliberate), nil
		}
	}
	outcome.Invocation = inv
	return outcome, problem
}

// handle runs a route's chain, and turns a panic into an error.
func handle(ctx context.Context, route *Route, inv *engine.Invocation) (_ Result, err error) {
	defer engine.RecoverPanic(&err)
	return route.endpoint.Serve(ctx, inv)
}

// resource finds the route for a URI, and the variables that it has there. What is declared comes before what is exposed.
func (t *Table) resource(address string) (*Route, map[string]any) {
	if route, variables := t.index.declaredResource(address); route != nil {
		return t.forName(route, address), variables
	}
	return t.exposedResource(address, t.resources.upstreams), map[string]any{}
}

// exposedResource finds the route for a URI that is listed, or that one of these upstreams exposes by pattern, or gives nil.
func (t *Table) exposedResource(address string, upstreams []*resourcePatterns) *Route {
	route := t.throughTemplate(t.resources.find(t.index, address, upstreams), address)
	if route != nil && !route.Mocked && protocol.MatchAny(t.mocks, address) {
		route = t.withRules(mockExposed(route, nil), nil)
	}
	return t.forName(route, address)
}

func resourceNotFound(address string) *protocol.Error {
	if len(address) > uri.MaxBytes {
		return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: uri: must be at most %d bytes", uri.MaxBytes)
	}
	return protocol.Errorf(protocol.CodeResourceNotFound, "Resource not found: %.200s", address).WithData(map[string]any{"uri": address})
}

// NeedURI gives the uri param of a request that must have one.
func NeedURI(req *Request) (string, *protocol.Error) {
	if address := req.Params.Text("uri"); address != "" {
		return address, nil
	}
	return "", protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: uri: expected a string", req.Method)
}

func (t *Table) readResource(ctx context.Context, req *Request) (Result, *protocol.Error) {
	address, problem := NeedURI(req)
	if problem != nil {
		return Result{}, problem
	}
	route, variables := t.resource(address)
	routes := t.readers(ctx, req, address, route)
	if routes == nil {
		routes = []*Route{route}
	}
	var result Result
	for _, route := range routes {
		var refusal *protocol.Error
		if route == nil {
			refusal = resourceNotFound(address)
		}
		result, problem = t.invokeObserved(ctx, route, req, address, engine.Input{Value: variables, Changed: true}, refusal)
		if !unknownThere(problem) {
			break
		}
	}
	if routes[0] != nil && routes[0].ExposedBy != "" && result.TTL == 0 {
		result.TTL = protocol.TTL(result.Fields)
	}
	return result, problem
}

// maxAskRounds ends a call whose questions never do.
const maxAskRounds = 64

// Asker puts one question to a client that can be asked while its call runs. A refusal is an answer: see protocol.ErrorAsAnswer.
type Asker func(ctx context.Context, key string, q protocol.Question) (protocol.Raw, *protocol.Error)

// Converse is Serve for such a client. It never gives a pending result.
func (t *Table) Converse(ctx context.Context, req *Request, ask Asker) (Result, *protocol.Error) {
	if protocol.NameField(req.Method) != "" {
		req.Params = req.Params.Without(protocol.ParamAnswers, protocol.ParamState)
	}
	req.Conversing = true
	for round := 1; ; round++ {
		result, problem := t.Serve(ctx, req)
		if problem != nil || result.Pending == nil {
			return result, problem
		}
		var answers protocol.Object
		if round > maxAskRounds {
			problem = protocol.Errorf(protocol.CodeBadUpstream, "The call still had questions after %d rounds", maxAskRounds)
		} else {
			answers, problem = askAll(ctx, ask, result.Pending.Questions)
		}
		if problem != nil {
			if result.Pending.Abandon != nil {
				result.Pending.Abandon()
			}
			if errors.Is(ctx.Err(), context.Canceled) && result.Invocation != nil {
				result.Invocation.CancelSuspended(ctx)
			}
			return Result{}, problem
		}
		if inv := result.Invocation; inv != nil && (inv.Unrepeatable.Load() || inv.ChangedState.Load()) {
			req.HadEffect = true
		}
		req.Params = req.Params.With(protocol.ParamAnswers, answers.Raw()).WithText(protocol.ParamState, result.Pending.State)
	}
}

func askAll(ctx context.Context, ask Asker, questions protocol.Object) (answers protocol.Object, _ *protocol.Error) {
	for _, m := range questions {
		answer, problem := ask(ctx, m.Name, protocol.ParseQuestion(m.Value))
		if problem != nil {
			return nil, problem
		}
		answers = answers.With(m.Name, answer)
	}
	return answers, nil
}

package routes

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/upstream"
)

// operationCall builds the request of an http step that names an OpenAPI operation.
type operationCall struct {
	name string
	// step is the operation's own, whose expressions read the arguments as params.
	step   *httpStep
	schema *schema.Schema
	names  []string
	// params is nil to pass on those of the route's own that the operation has.
	params *template
	fixed  config.Map[*template]
}

// operationRoute gives an operation as a route, or nil after reporting why it can't be one.
func (c *compiler) operationRoute(op *config.Operation, peers int, without ...string) *config.Route {
	node, problems := op.Route(peers, without...)
	var decl *config.Route
	if node != nil {
		var more config.Problems
		decl, more = config.DecodeRoute(op.Name, node, c.cfg.Constants, config.Options{Eval: EvalSetting})
		problems = append(problems, more...)
	}
	for _, p := range problems {
		c.report(p)
	}
	if problems.HasErrors() {
		return nil
	}
	return decl
}

// inherit gives a route with what it takes from the operation that it calls.
func (c *compiler) inherit(kind Kind, decl *config.Route) *config.Route {
	// alone means that no other step can make the operation's annotations untrue.
	call, alone := decl.HTTP, true
	for _, s := range flatten(&decl.Body) {
		switch {
		case s.HTTP != nil && s.HTTP.Operation != "" && (call == nil || call == s.HTTP):
			call = s.HTTP
		case s.HTTP != nil && s.HTTP.Operation != "" && decl.HTTP == nil:
			return decl
		case s.HTTP != nil, s.MCP != nil, s.State != nil, s.Each != nil, s.Repeat != nil, s.Parallel != nil:
			alone = false
		}
	}
	if call == nil || call.Operation == "" || kind == Notification {
		return decl
	}
	// The step reports whatever is wrong with the operation.
	defer func(before int) { c.problems = c.problems[:before] }(len(c.problems))
	op := c.findOperation(call)
	if op == nil {
		return decl
	}
	from, heir := c.operationRoute(op, 1, call.Fixed.Keys()...), *decl
	if from == nil {
		return decl
	}
	heir.Description = cmp.Or(decl.Description, from.Description)
	if call.Params == nil && kind != Resource {
		heir.Params = cmp.Or(decl.Params, from.Params)
	}
	if alone && (kind == Tool || decl.AsTool != "") {
		heir.Annotations = cmp.Or(decl.Annotations, from.Annotations)
	}
	return &heir
}

func (c *compiler) findOperation(call *config.HTTPStep) *config.Operation {
	service, _ := c.cfg.Upstreams.Get(call.Upstream)
	switch {
	case service == nil, service.API == nil && service.Has("openapi"): // reported elsewhere
		return nil
	case service.API == nil:
		c.hint(call.At("operation"), fmt.Sprintf("upstream %q has no OpenAPI document", call.Upstream), "add openapi: FILE to it, or write method and path here")
		return nil
	}
	op := service.API.Find(call.Operation)
	if op == nil {
		names := make([]string, len(service.API.Operations))
		for i, other := range service.API.Operations {
			names[i] = other.Name
		}
		c.unknown(call.At("operation"), "operation", call.Operation, names, `write its operationId, or its method and path as in "GET /pets/{id}"`)
	}
	return op
}

// operation gives nil after reporting a problem. The names are those that the step's own expressions see.
func (b *block) operation(decl *config.HTTPStep, n *names) *operationCall {
	op := b.findOperation(decl)
	if op == nil {
		return nil
	}
	b.body.targets = append(b.body.targets, target{decl.Upstream, Tool, op.Name})
	route := b.operationRoute(op, 1)
	if route == nil {
		return nil
	}
	call := &operationCall{name: op.Name, schema: b.params(route.Params), params: n.template(decl.Params)}
	if call.schema == nil {
		return nil
	}
	inner := b.inner(b.callerNames(&reads{}), false)
	inner.bind("params", nil)
	inner.body = &body{}
	call.step = inner.httpStep(route.HTTP)
	b.reads.note([][]string{{"params"}})
	for _, e := range decl.Fixed {
		call.fixed = append(call.fixed, config.Entry[*template]{Key: e.Key, Pos: e.Pos, Value: n.template(e.Value)})
	}
	b.checkArguments(call, decl)
	return call
}

// checkArguments reports names that the operation lacks, and required ones that nothing can give.
func (b *block) checkArguments(call *operationCall, decl *config.HTTPStep) {
	var written []config.Field
	given, known := decl.Fixed.Keys(), false
	if decl.Params != nil {
		written, known = slices.Clone(decl.Params.Fields), decl.Params.Kind == config.Object
	} else if own := b.bound["params"]; own != nil && own.Closed {
		for name := range own.Fields {
			given = append(given, name)
		}
		known = true
	}
	for _, e := range decl.Fixed {
		written = append(written, config.Field{Key: e.Key, Pos: e.Pos})
	}
	fields, _ := call.schema.Fields()
	for _, f := range fields {
		call.names = append(call.names, f.Name)
	}
	for _, f := range written {
		if given = append(given, f.Key); !slices.Contains(call.names, f.Key) {
			b.unknown(f.Pos, "param", f.Key, call.names, fmt.Sprintf("%s takes: %s", call.name, cmp.Or(strings.Join(call.names, ", "), "nothing")))
			known = false
		}
	}
	for _, f := range fields {
		if known && f.Required && !slices.Contains(given, f.Name) {
			b.hint(decl.At("operation"), fmt.Sprintf("operation %q needs the param %q", call.name, f.Name), "give it under the step's params or fixed")
		}
	}
}

func (c *operationCall) arguments(r *run) (args map[string]any, err error) {
	given := r.scope.Get("params")
	if c.params != nil {
		if given, err = c.params.eval(r); err != nil {
			return nil, err
		}
	}
	fields, ok := given.(map[string]any)
	if !ok && given != nil {
		return nil, c.params.at(fmt.Errorf("expected a map, got %s", protocol.TypeName(given)))
	}
	args = make(map[string]any, len(fields)+len(c.fixed))
	for name, v := range fields {
		if slices.Contains(c.names, name) {
			args[name] = v
		}
	}
	for _, e := range c.fixed {
		v, present, err := e.Value.Lookup(r.scope)
		if err != nil {
			return nil, e.Value.at(err)
		}
		// A pinned name is never the caller's, even where its own value is absent.
		if args[e.Key] = v; !present {
			delete(args, e.Key)
		}
	}
	if violations := c.schema.Validate(args); violations != nil {
		return nil, r.unsendable(fmt.Errorf("%s", schema.Summary(violations)))
	}
	return args, nil
}

// request gives the operation's request, with the query, headers and cookies of the step that calls it on top.
func (c *operationCall) request(r *run, own *httpStep) (*upstream.HTTPRequest, error) {
	args, err := c.arguments(r)
	if err != nil {
		return nil, err
	}
	inner := r.fork(r.ctx)
	defer inner.scope.Release()
	inner.scope.Set("params", args)
	req, err := c.step.request(inner)
	if err != nil {
		return nil, err
	}
	req.Idempotent = own.decl.Idempotent
	for _, h := range own.headers {
		v, err := h.value.eval(r)
		if err != nil {
			return nil, err
		}
		if err := setHeader(req.Header, h.name, v); err != nil {
			return nil, r.unsendable(err)
		}
	}
	pairs, err := own.query.pairs(r, url.QueryEscape)
	if err != nil {
		return nil, err
	}
	query := slices.DeleteFunc(strings.Split(req.Query, "&"), func(field string) bool {
		return field == "" || slices.ContainsFunc(pairs, func(p expr.Pair) bool { return strings.HasPrefix(field, p.Name+"=") })
	})
	for _, p := range pairs {
		query = append(query, p.Name+"="+p.Value)
	}
	req.Query = strings.Join(query, "&")
	return req, own.addCookies(r, req.Header)
}

package routes

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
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
	n, problems := op.Route(peers, without...)
	var decl *config.Route
	if n != nil {
		var more node.Problems
		decl, more = config.DecodeRoute(op.Name, n, c.cfg.Constants, config.Options{Eval: EvalSetting})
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
func (c *compiler) inherit(kind protocol.Kind, decl *config.Route) *config.Route {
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
	if call == nil || call.Operation == "" || kind == protocol.Notification {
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
	if call.Params == nil && kind != protocol.Resource {
		heir.Params = cmp.Or(decl.Params, from.Params)
	}
	if alone && (kind == protocol.Tool || decl.AsTool != "") {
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
	b.body.targets = append(b.body.targets, target{decl.Upstream, protocol.Tool, op.Name})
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
	call.step.headers = slices.DeleteFunc(call.step.headers, func(h header) bool {
		return slices.ContainsFunc(decl.Headers.Keys(), func(own string) bool { return strings.EqualFold(own, h.name) })
	})
	b.body.operations = append(b.body.operations, route.Node.JSON()...)
	if len(decl.Fixed) > 0 {
		b.body.pins = append(b.body.pins, target{decl.Upstream, protocol.Tool, op.Name})
	}
	b.reads.note([][]string{{"params"}})
	for _, e := range decl.Fixed {
		call.fixed = append(call.fixed, config.Entry[*template]{Key: e.Key, Pos: e.Pos, Value: n.template(e.Value)})
	}
	b.checkArguments(call, decl)
	return call
}

// checkArguments reports names that the operation lacks, and required ones that nothing can give.
func (b *block) checkArguments(call *operationCall, decl *config.HTTPStep) {
	var written []node.Field
	given, known := decl.Fixed.Keys(), false
	if decl.Params != nil {
		written, known = slices.Clone(decl.Params.Fields), decl.Params.Kind == node.Object
	} else if own := b.bound["params"]; own != nil && own.Closed {
		for name := range own.Fields {
			given = append(given, name)
		}
		known = true
	}
	for _, e := range decl.Fixed {
		written = append(written, node.Field{Key: e.Key, Pos: e.Pos})
	}
	fields, _ := call.schema.Fields()
	for _, f := range fields {
		call.names = append(call.names, f.Name)
	}
	for _, f := range written {
		given = append(given, f.Key)
		if !slices.Contains(call.names, f.Key) {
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
		args[e.Key] = v
		if !present {
			delete(args, e.Key)
		}
	}
	if violations := c.schema.Validate(args); violations != nil {
		return nil, r.unsendable(fmt.Errorf("%s", schema.Summary(violations)))
	}
	return args, nil
}

// request gives the operation's request, with the query and headers of the step that calls it on top.
// A name that the step has is never the caller's, even where the step's own value is nil.
func (c *operationCall) request(r *run, own *httpStep) (req *upstream.HTTPRequest, mediaType string, err error) {
	args, err := c.arguments(r)
	if err != nil {
		return nil, "", err
	}
	inner := r.fork(r.ctx)
	defer inner.scope.Release()
	inner.scope.Set("params", args)
	if req, mediaType, err = c.step.build(inner); err != nil {
		return nil, "", err
	}
	if err := r.setHeaders(req.Header, own.headers); err != nil {
		return nil, "", err
	}
	if req.Query, err = own.overQuery(r, req.Query); err != nil || c.step.cookies == nil {
		return req, mediaType, err
	}
	cookies, cookiesErr := c.step.cookies.pairs(inner, asIs)
	taken, err := own.cookies.keys(r)
	if err := cmp.Or(cookiesErr, err); err != nil {
		return nil, "", err
	}
	return req, mediaType, own.service.setCookies(r, req.Header, slices.DeleteFunc(cookies, func(p expr.Pair) bool { return slices.Contains(taken, p.Name) }))
}

// overQuery gives an operation's query with the step's own on top.
func (s *httpStep) overQuery(r *run, query string) (string, error) {
	if s.query == nil {
		return query, nil
	}
	pairs, pairsErr := s.query.pairs(r, url.QueryEscape)
	keys, err := s.query.keys(r)
	taken := map[string]bool{}
	for _, key := range keys {
		taken[url.QueryEscape(key)] = true
	}
	for _, p := range pairs {
		taken[p.Name] = true
	}
	fields := slices.DeleteFunc(strings.Split(query, "&"), func(field string) bool {
		name, _, _ := strings.Cut(field, "=")
		stem, _, _ := strings.Cut(name, "%5B") // of name[key]
		return field == "" || taken[name] || taken[stem]
	})
	for _, p := range pairs {
		fields = append(fields, p.Name+"="+p.Value)
	}
	return strings.Join(fields, "&"), cmp.Or(pairsErr, err)
}

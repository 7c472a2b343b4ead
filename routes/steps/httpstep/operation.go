package httpstep

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// operationCall builds the request of an http step that names an OpenAPI operation.
type operationCall struct {
	name string
	// step is the operation's own, whose expressions read the arguments as params.
	step   *step
	schema *schema.Schema
	names  []string
	// params is nil to pass on those of the route's own that the operation has.
	params *template.Template
	fixed  config.Map[*template.Template]
}

// OperationRoute gives an operation as a route, or nil after reporting why it can't be one.
func OperationRoute(c *compile.Compiler, op *config.Operation, peers int, without ...string) *config.Route {
	n, problems := op.Route(peers, without...)
	var decl *config.Route
	if n != nil {
		var more node.Problems
		decl, more = c.Config.DecodeRoute(op.Name, n)
		problems = append(problems, more...)
	}
	for _, p := range problems {
		c.Report(p)
	}
	if problems.HasErrors() {
		return nil
	}
	return decl
}

func findOperation(c *compile.Compiler, call *config.HTTPStep) *config.Operation {
	service, _ := c.Config.Upstreams.Get(call.Upstream)
	switch {
	case service == nil, service.API == nil && service.Has("openapi"): // reported elsewhere
		return nil
	case service.API == nil:
		c.Hint(call.At("operation"), fmt.Sprintf("upstream %q has no OpenAPI document", call.Upstream), "add openapi: FILE to it, or write method and path here")
		return nil
	}
	op := service.API.Find(call.Operation)
	if op == nil {
		names := make([]string, len(service.API.Operations))
		for i, other := range service.API.Operations {
			names[i] = other.Name
		}
		c.Unknown(call.At("operation"), "operation", call.Operation, names, `write its operationId, or its method and path as in "GET /pets/{id}"`)
	}
	return op
}

// compileOperation gives nil after reporting a problem. The names are those that the step's own expressions see.
func compileOperation(b *compile.Block, decl *config.HTTPStep, n *template.Names) *operationCall {
	op := findOperation(b.Compiler, decl)
	if op == nil {
		return nil
	}
	target := backend.Target{Upstream: decl.Upstream, Kind: protocol.Tool, Name: op.Name}
	b.Facts.Targets = append(b.Facts.Targets, target)
	route := OperationRoute(b.Compiler, op, 1)
	if route == nil {
		return nil
	}
	call := &operationCall{name: op.Name, schema: b.Params(route.Params), params: n.Compile(decl.Params)}
	if call.schema == nil {
		return nil
	}
	inner := b.Inner(b.Templates.CallerNames(&template.Reads{}), false)
	inner.Bind("params", nil)
	inner.Facts = &compile.Body{}
	call.step = compileStep(inner, route.HTTP)
	call.step.headers = slices.DeleteFunc(call.step.headers, func(h backend.Header) bool {
		return slices.ContainsFunc(decl.Headers.Keys(), func(own string) bool { return strings.EqualFold(own, h.Name) })
	})
	b.Facts.Called = append(b.Facts.Called, route.Node.JSON()...)
	if len(decl.Fixed) > 0 {
		b.Facts.Pins = append(b.Facts.Pins, target)
	}
	b.Reads.Note([]string{"params"})
	for _, e := range decl.Fixed {
		call.fixed = append(call.fixed, config.Entry[*template.Template]{Key: e.Key, Pos: e.Pos, Value: n.Compile(e.Value)})
	}
	checkArguments(b, call, decl)
	return call
}

// checkArguments reports names that the operation lacks, and required ones that nothing can give.
func checkArguments(b *compile.Block, call *operationCall, decl *config.HTTPStep) {
	var written []node.Field
	given, known := decl.Fixed.Keys(), false
	if decl.Params != nil {
		written, known = slices.Clone(decl.Params.Fields), decl.Params.Kind == node.Object
	} else if own := b.Bound["params"]; own != nil && own.Closed {
		given, known = slices.AppendSeq(given, maps.Keys(own.Fields)), true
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
			b.Unknown(f.Pos, "param", f.Key, call.names, fmt.Sprintf("%s takes: %s", call.name, cmp.Or(strings.Join(call.names, ", "), "nothing")))
			known = false
		}
	}
	for _, f := range fields {
		if known && f.Required && !slices.Contains(given, f.Name) {
			b.Hint(decl.At("operation"), fmt.Sprintf("operation %q needs the param %q", call.name, f.Name), "give it under the step's params or fixed")
		}
	}
}

func (c *operationCall) arguments(r *engine.Runner) (args map[string]any, err error) {
	given := r.Scope.Get("params")
	if c.params != nil {
		if given, err = c.params.Value(r.Scope); err != nil {
			return nil, err
		}
	}
	fields, ok := given.(map[string]any)
	if !ok && given != nil {
		return nil, c.params.At(fmt.Errorf("expected a map, got %s", protocol.TypeName(given)))
	}
	args = make(map[string]any, len(fields)+len(c.fixed))
	for name, v := range fields {
		if slices.Contains(c.names, name) {
			args[name] = v
		}
	}
	var pinned []string
	for _, e := range c.fixed {
		pinned = append(pinned, e.Key)
		v, present, err := e.Value.Lookup(r.Scope)
		if err != nil {
			return nil, e.Value.At(err)
		}
		// A pinned name is never the caller's, even where its own value is absent.
		args[e.Key] = v
		if !present {
			delete(args, e.Key)
		}
	}
	check := c.schema.Checker(r.Ctx)
	violations := check.Validate(args)
	if violations != nil || c.schema.HasDefaults() {
		args = protocol.Clone(args).(map[string]any) // its values are shared with the route's params
		if c.params == nil && r.Callee.Kind == protocol.Tool {
			c.schema.DropNulls(args, append(pinned, r.Input.Pinned...))
		}
		_, violations = check.CheckParams(args)
	}
	if check.Err != nil {
		return nil, check.Err
	}
	if violations != nil {
		return nil, r.InvalidParams(errors.New(schema.Summary(violations)))
	}
	return args, nil
}

// request gives the operation's request, with the query and headers of the step that calls it on top.
// A name that the step has is never the caller's, even where the step's own value is nil.
func (c *operationCall) request(r *engine.Runner, own *step) (req *upstream.HTTPRequest, mediaType string, err error) {
	args, err := c.arguments(r)
	if err != nil {
		return nil, "", err
	}
	inner := r.Fork(r.Ctx)
	defer inner.Release()
	inner.Scope.Set("params", args)
	if req, mediaType, err = c.step.build(inner); err != nil {
		return nil, "", err
	}
	if err := backend.SetHeaders(r, req.Header, own.headers); err != nil {
		return nil, "", err
	}
	if req.Query, err = own.mergeQuery(r, req.Query); err != nil || c.step.cookies == nil {
		return req, mediaType, err
	}
	cookies, cookiesErr := pairsOf(inner, c.step.cookies, asIs)
	taken, err := keysOf(r, own.cookies)
	if err := cmp.Or(cookiesErr, err); err != nil {
		return nil, "", err
	}
	return req, mediaType, own.setCookies(r, req.Header, slices.DeleteFunc(cookies, func(p expr.Pair) bool { return slices.Contains(taken, p.Name) }))
}

// mergeQuery gives an operation's query with the step's own on top.
func (s *step) mergeQuery(r *engine.Runner, query string) (string, error) {
	if s.query == nil {
		return query, nil
	}
	pairs, pairsErr := pairsOf(r, s.query, expr.EscapeQuery)
	keys, err := keysOf(r, s.query)
	taken := map[string]bool{}
	for _, key := range keys {
		taken[expr.EscapeQuery(key)] = true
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

// Inherit gives a route with the description, params and annotations that it takes from the operation that it calls.
func Inherit(c *compile.Compiler, kind protocol.Kind, decl *config.Route) *config.Route {
	// alone means that no other step can make the operation's annotations untrue.
	call, alone := decl.HTTP, true
	for _, s := range c.Flatten(&decl.Body) {
		step, _ := s.Value.(*config.HTTPStep)
		switch named := step != nil && step.Operation != ""; {
		case named && (call == nil || call == step):
			call = step
		case named && decl.HTTP == nil:
			return decl
		case s.Is(config.MayWrite):
			alone = false
		}
	}
	if call == nil || call.Operation == "" || kind == protocol.Notification {
		return decl
	}
	// The step reports whatever is wrong with the operation.
	defer func(before int) { c.Problems = c.Problems[:before] }(len(c.Problems))
	op := findOperation(c, call)
	if op == nil {
		return decl
	}
	from, merged := OperationRoute(c, op, 1, call.Fixed.Keys()...), *decl
	if from == nil {
		return decl
	}
	merged.Description = cmp.Or(decl.Description, from.Description)
	if call.Params == nil && kind != protocol.Resource {
		merged.Params = cmp.Or(decl.Params, from.Params)
	}
	if alone && (kind == protocol.Tool || decl.AsTool != "") {
		merged.Annotations = cmp.Or(decl.Annotations, from.Annotations)
	}
	return &merged
}

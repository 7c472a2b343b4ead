package routes

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/yosida95/uritemplate/v3"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// maxURIBytes bounds the work of matching a URI against templates.
const maxURIBytes = 8192

// uriPattern is a resource template.
type uriPattern struct {
	*uritemplate.Template
	// prefix is its text before the first variable, which rules out most URIs quickly.
	prefix string
	// query means that it has variables in its query, which may come in any order.
	query bool
}

// parseURI gives nil for a URI that has no variables.
func parseURI(uri string) (*uriPattern, error) {
	prefix, _, templated := strings.Cut(uri, "{")
	if !templated {
		if parsed, err := url.Parse(uri); err != nil || parsed.Scheme == "" || strings.ContainsAny(uri, " }") {
			return nil, fmt.Errorf("%q is not a URI: give it a scheme and no spaces, as in \"docs://readme\"", uri)
		}
		return nil, nil
	}
	parsed, err := uritemplate.New(uri)
	if err != nil {
		return nil, fmt.Errorf("%q is not an RFC 6570 template, such as \"orders://{id}\": %w", uri, err)
	}
	return &uriPattern{parsed, prefix, strings.Contains(uri, "{?")}, nil
}

// match gives a URI's variables, and false if it does not fit.
func (p *uriPattern) match(uri string) (map[string]any, bool) {
	if !strings.HasPrefix(uri, p.prefix) || len(uri) > maxURIBytes {
		return nil, false
	}
	if base, query, ok := strings.Cut(uri, "?"); ok && p.query {
		uri = base + "?" + p.inOrder(query)
	}
	values := p.Match(uri)
	variables := make(map[string]any, len(values))
	for name, value := range values {
		if value.T == uritemplate.ValueTypeString {
			variables[name] = value.String()
			continue
		}
		items := make([]any, len(value.V))
		for i, item := range value.V {
			items[i] = item
		}
		variables[name] = items
	}
	return variables, values != nil
}

// inOrder sorts a query's pairs as the template has them, which is the only order that it matches.
func (p *uriPattern) inOrder(query string) string {
	pairs, names := strings.Split(query, "&"), p.Varnames()
	place := func(pair string) int {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Index(names, name)
	}
	slices.SortStableFunc(pairs, func(a, b string) int { return place(a) - place(b) })
	return strings.Join(pairs, "&")
}

// checkVariables holds a resource's params to the variables of its URI.
func (c *compiler) checkVariables(route *Route, at config.Pos) {
	if route.Params == nil {
		return
	}
	variables := route.variables()
	fields, closed := route.Params.Fields()
	for _, f := range fields {
		if f.Required && !slices.Contains(variables, f.Name) {
			c.errorf(route.Decl.At("params"), "params requires %q, but the URI has no {%[1]s}", f.Name)
		}
	}
	for _, name := range variables {
		if closed && !slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Name == name }) {
			c.errorf(at, "the URI has {%s}, but params does not name it", name)
		}
	}
}

func (rt *Route) variables() []string {
	if rt.pattern == nil {
		return nil
	}
	return rt.pattern.Varnames()
}

// resource finds the route for a URI: its own, or else the first template that it fits.
func (t *Table) resource(uri string) (*Route, map[string]any) {
	if route := t.routes[routeKey{Resource, uri}]; route != nil && route.pattern == nil {
		return route, map[string]any{}
	}
	for _, route := range t.lists[protocol.MethodListTemplates].routes {
		if variables, ok := route.pattern.match(uri); ok {
			return route, variables
		}
	}
	return nil, nil
}

func resourceNotFound(uri string) *protocol.Error {
	return protocol.Errorf(protocol.CodeResourceNotFound, "Resource not found: %.200s", uri).WithData(map[string]any{"uri": uri})
}

func needURI(req *Request) (string, *protocol.Error) {
	if uri := req.Params.Text("uri"); uri != "" {
		return uri, nil
	}
	return "", protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: uri: expected a string", req.Method)
}

func (t *Table) readResource(ctx context.Context, req *Request) (Result, *protocol.Error) {
	uri, problem := needURI(req)
	if problem != nil {
		return Result{}, problem
	}
	route, variables := t.resource(uri)
	if route == nil {
		return t.logged(req, "", time.Now())(Result{}, resourceNotFound(uri))
	}
	// The log gets the template, since a URI's variables are params.
	return t.logged(req, route.Name, time.Now())(t.serve(ctx, route, req, input{name: uri, value: variables, changed: true}))
}

// Subscribable gives the reason why a client can't subscribe to a URI, or nil.
func (t *Table) Subscribable(_ context.Context, _ *Request, uri string) *protocol.Error {
	if route, _ := t.resource(uri); route == nil {
		return resourceNotFound(uri)
	}
	return nil
}

func (rt *Route) dressResource(a *answer, uri string) (Result, error) {
	contents := protocol.Object{}.WithText("uri", uri)
	if data, ok := a.value.([]byte); ok {
		blob, err := protocol.Marshal(data)
		contents = contents.WithText("mimeType", rt.mediaType(a, data)).With("blob", blob)
		return Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
	}
	text, mediaType, err := a.text()
	contents = contents.WithText("mimeType", cmp.Or(rt.Decl.MimeType, mediaType)).With("text", text)
	return Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
}

// text gives the answer as a JSON string: text as it is, and anything else as its JSON.
func (a *answer) text() (text protocol.Raw, mediaType string, err error) {
	switch v := a.value.(type) {
	case string:
		if mediaType = "text/plain"; a.reply != nil {
			mediaType = cmp.Or(a.reply.body.MediaType, mediaType)
		}
		return protocol.Quote(v), mediaType, nil
	case protocol.Raw:
		return protocol.AppendString(nil, v), "application/json", nil
	}
	raw, err := a.from.json(a.value)
	return protocol.AppendString(nil, raw), "application/json", err
}

func (rt *Route) dressPrompt(a *answer, name string) (_ Result, err error) {
	content := protocol.Object{}.WithText("type", "text")
	var block protocol.Raw
	if data, ok := a.value.([]byte); ok {
		block = binaryContent(data, rt.mediaType(a, data), "mcpproxy://prompts/"+url.PathEscape(name))
	} else if block, _, err = a.text(); err == nil {
		block = content.With("text", block).Raw()
	}
	message := protocol.Object{}.WithText("role", "user").With("content", block).Raw()
	return Result{Fields: protocol.Object{}.WithText("description", rt.Decl.Description).With("messages", protocol.List([]protocol.Raw{message}))}, err
}

// typed converts the arguments of a prompt or a template, which the protocol can only carry as text, to the types
// that params declares. What does not read as its type is left for the schema to refuse.
func typed(values map[string]any, params *schema.Schema) {
	fields, _ := params.Fields()
	for _, f := range fields {
		text, ok := values[f.Name].(string)
		if !ok || f.Type == "" || f.Type == "string" {
			continue
		}
		if v, err := protocol.Decode([]byte(text)); err == nil && v != nil {
			values[f.Name] = v
		} else if f.Type == "array" {
			values[f.Name] = []any{text}
		} else if text == "" && !f.Required {
			delete(values, f.Name) // a form's field that was left empty
		}
	}
}

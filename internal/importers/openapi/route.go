package openapi

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/schema"
)

// request gathers one operation's params and the http step that sends them.
type request struct {
	*document
	op                      *operation
	taken                   importers.Names
	properties, required    *node.Node
	query, headers, cookies *node.Node
	// inPath has the expression for each placeholder.
	inPath map[string]string
	// body is the step's key for it, with its value.
	body node.Field
	// omitEmptyBody means that the body is optional, though it may not be empty.
	omitEmptyBody bool
}

// route converts an operation. With named, its definitions are added to that and referred to.
func (d *document) route(op *operation, peers int, without []string, named *node.Node) (*node.Node, node.Problems) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &request{
		document: d, op: op, taken: importers.Names{}, inPath: map[string]string{},
		properties: object(), required: list(), query: object(), headers: object(), cookies: object(),
	}
	step := r.step()
	for _, name := range without {
		set(r.properties, name, nil)
	}
	r.required.Items = slices.DeleteFunc(r.required.Items, func(name *node.Node) bool { return slices.Contains(without, name.Text) })
	root := object(field("type", str("object")), field("properties", r.properties), field("required", nonEmpty(r.required)), field("additionalProperties", boolean(false)))
	if d.problems.HasErrors() {
		return nil, d.takeProblems()
	}
	var params *node.Node
	bundle := d.requests.bundle(root, peers)
	if named != nil {
		params = bundle.share(root, named)
	}
	if params == nil {
		params = bundle.selfContained(root)
	}
	route := object(field("description", str(importers.Literal(op.description()))), field("annotations", annotations(op.Method)), field("params", fieldList(params)), field("http", step))
	setPositions(route, op.Pos)
	return route, d.takeProblems()
}

// setPositions gives a position to the nodes that were made here, so that a problem with one points into the document.
func setPositions(n *node.Node, at node.Pos) {
	if n.Pos.File != "" {
		return
	}
	n.Pos = at
	for _, item := range n.Items {
		setPositions(item, at)
	}
	for i, f := range n.Fields {
		n.Fields[i].Pos = at
		setPositions(f.Value, at)
	}
}

func (op *operation) description() string {
	summary, details := trimmed(op.node.Get("summary")), trimmed(op.node.Get("description"))
	if !strings.HasPrefix(details, strings.TrimSuffix(summary, ".")) {
		details = strings.TrimSpace(summary + "\n\n" + details)
	}
	details = cmp.Or(details, summary, op.Method+" "+op.Path)
	if isTrue(op.node.Get("deprecated")) {
		return "Deprecated. " + details
	}
	return details
}

func annotations(method string) *node.Node {
	// Many a POST cancels or overwrites something, so the protocol's cautious default for destructiveHint stands.
	return cmp.Or(importers.Annotations(method), object(field("readOnlyHint", boolean(false))))
}

func (r *request) step() *node.Node {
	// Documents tell operations on one path apart with a #fragment or a fixed query.
	path, _, _ := strings.Cut(r.op.Path, "#")
	path, query, _ := strings.Cut(path, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); name != "" && !strings.Contains(pair, "{") {
			set(r.query, unescape(name), str(importers.Literal(unescape(value))))
		}
	}
	parameters := r.parameters()
	for _, p := range parameters {
		r.parameter(p, path)
	}
	template := r.path(path)
	r.addBody(parameters)
	if !r.supplied[keyOf("header", "accept")] {
		set(r.headers, "Accept", nonEmpty(str(importers.Literal(r.accept(r.op)))))
	}
	step := object(field("upstream", str(importers.Literal(r.upstream))), field("method", str(r.op.Method)), field("base_path", r.basePathOverride()), field("path", str(template)),
		field("query", nonEmpty(r.query)), field("headers", nonEmpty(r.headers)), field("cookies", nonEmpty(r.cookies)), r.body)
	if r.omitEmptyBody {
		set(step, "omit_empty_body", boolean(true))
	}
	if r.op.Method == "GET" && r.body.Value == nil {
		set(step, "method", nil)
	}
	return step
}

// parameters gives those of the path item and of the operation, whose own win.
func (r *request) parameters() (all []*node.Node) {
	for _, p := range slices.Concat(items(r.op.item.Get("parameters")), items(r.op.node.Get("parameters"))) {
		p = r.resolve(p)
		i := slices.IndexFunc(all, func(other *node.Node) bool { return parameterKeyOf(other) == parameterKeyOf(p) })
		if i >= 0 {
			all[i] = p
		} else if p != nil {
			all = append(all, p)
		}
	}
	return all
}

var placeholderOrBrace = regexp.MustCompile(placeholder.String() + `|\{`)

// path puts expressions in place of placeholders. It escapes stray braces, and so anything else that could open an expression.
func (r *request) path(path string) string {
	path = placeholderOrBrace.ReplaceAllStringFunc(path, func(match string) string {
		if match == "{" {
			return url.PathEscape(match)
		}
		name := match[1 : len(match)-1]
		if r.inPath[name] == "" { // the document forgot to declare it
			r.inPath[name] = importers.Expression(r.param(name, "path", typed("string"), true))
		}
		return r.inPath[name]
	})
	return "/" + strings.TrimPrefix(path, "/")
}

// comparisons keeps apart names such as StartTime< and StartTime>.
var comparisons = strings.NewReplacer("<=", " lte ", ">=", " gte ", "<", " lt ", ">", " gt ")

// param adds a param, and gives the expression that reads it.
func (r *request) param(name, where string, schema *node.Node, required bool) string {
	if importers.CleanName(name) != name {
		schema = noted(schema, "(sent as "+name+")")
	}
	readable := comparisons.Replace(name)
	name = r.taken.Claim(where+" "+name, readable, where+"_"+readable)
	r.properties.Fields = append(r.properties.Fields, field(name, schema))
	if required {
		r.required.Items = append(r.required.Items, str(name))
	}
	return importers.Param(name)
}

// valueParam is param for a value that the flattened schema of a document describes. A required one with a default
// becomes optional, and the default is sent in its place.
func (r *request) valueParam(name, where string, converted, flat *node.Node, required bool) string {
	if fallback := flat.Get("default"); required && fallback != nil && fallback.Kind != node.Null {
		// A default that breaks its own schema would be a load error, so the caller is asked instead.
		fallback = asType(fallback, typeOf(flat))
		rules, err := schema.CompileForeign(r.requests.bundle(converted, 1).selfContained(converted).JSON())
		if err == nil && rules.Validate(fallback.Value()) == nil && !bytes.Contains(fallback.JSON(), []byte("${{")) {
			converted, required = set(clone(converted), "default", fallback), false
		}
	}
	return r.param(name, where, converted, required)
}

// reservedHeaders are set by the step, the credentials or the connection, never by a caller.
var reservedHeaders = []string{"accept", "content-type", "authorization", "content-length", "host", "accept-encoding", "connection", "transfer-encoding"}

func (r *request) parameter(p *node.Node, path string) {
	name, where := text(p.Get("name")), text(p.Get("in"))
	into := map[string]*node.Node{"query": r.query, "header": r.headers, "cookie": r.cookies}[where]
	switch {
	case where == "body", where == "formData", where == "path" && !strings.Contains(path, "{"+name+"}"):
		return
	case where == "header" && slices.Contains(reservedHeaders, strings.ToLower(name)), r.supplied[keyOf(where, name)], into.Get(name) != nil:
		return
	case where == "querystring":
		r.queryString(p)
		return
	case where == "cookie" && r.forwardsCookies:
		return
	case into != nil && r.isAPIKey(p):
		r.warnOfMissingKey(p)
		return
	case name == "" || into == nil && where != "path":
		r.problems.Addf(p.Pos, "a parameter needs a name, and an in of path, query, header or cookie")
		return
	}
	content := preferred(fields(p.Get("content")))
	// Swagger writes a parameter's schema in the parameter itself.
	source := cmp.Or(p.Get("schema"), content.Value.Get("schema"), p)
	if description := nonEmpty(p.Get("description")); description != nil {
		source = set(clone(source), "description", description)
	}
	value := r.valueParam(name, where, r.requests.convert(source, false), r.flatten(source), where == "path" || isTrue(p.Get("required")))
	style := r.style(p, where, r.flatten(source))
	if isJSON(content.Key) {
		style = "json"
	}
	if where == "path" {
		r.inPath[name] = styled(value, style, name)
	} else {
		set(into, name, str(styled(value, style, name)))
	}
}

// queryString adds a parameter that stands for the whole query, as a param for each of its fields.
func (r *request) queryString(p *node.Node) {
	media := preferred(fields(p.Get("content")))
	parts := r.fieldsOf(media.Value.Get("schema"))
	if baseMediaType(media.Key) != formType || len(parts) == 0 {
		r.problems.Addf(p.Pos, "a querystring parameter must be a form (%s) with properties", formType)
		return
	}
	for _, f := range parts {
		if !r.supplied[keyOf("query", f.name)] && r.query.Get(f.name) == nil {
			f.required = f.required && isTrue(p.Get("required"))
			set(r.query, f.name, r.fieldValue("form", f, media.Value.Get("encoding").Get(f.name)))
		}
	}
}

// style gives the name that the style() function has for how a value is written, or "" if a step does that anyway.
func (r *request) style(p *node.Node, where string, schema *node.Node) string {
	style, explode := text(p.Get("style")), text(p.Get("explode"))
	inText := where == "path" || where == "header"
	if r.swagger {
		format := text(p.Get("collectionFormat"))
		style, explode = map[string]string{"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}[format], fmt.Sprint(format == "multi")
	}
	kind := typeOf(schema)
	switch scalar := kind != "" && kind != "array" && kind != "object"; {
	case where == "path" && (style == "label" || style == "matrix"):
	case scalar:
		return ""
	case style == "deepObject" && !inText:
		return style
	case strings.HasSuffix(style, "Delimited") && slices.Contains([]string{"space", "pipe", "tab"}, strings.TrimSuffix(style, "Delimited")) && explode != "true":
		return style
	case inText:
		style = "simple"
	case explode == "false":
		return "form"
	case kind == "array":
		return ""
	default:
		return "form*"
	}
	if explode == "true" {
		style += "*"
	}
	return style
}

func styled(value, style, name string) string {
	switch {
	case style == "":
		return importers.Expression(value)
	case strings.HasPrefix(style, "matrix"):
		return importers.Expression(fmt.Sprintf("style(%s, %q, %q)", value, style, name))
	}
	return importers.Expression(fmt.Sprintf("style(%s, %q)", value, style))
}

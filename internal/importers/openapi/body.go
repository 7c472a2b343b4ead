package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

func essence(mediaType string) string {
	name, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func isJSON(mediaType string) bool {
	return strings.HasSuffix(essence(mediaType), "/json") || strings.HasSuffix(essence(mediaType), "+json")
}

// preferred gives the entry of a content map that serves a caller best, or nothing.
func preferred(content []node.Field) node.Field {
	rank := func(f node.Field) int {
		name := essence(f.Key)
		return slices.Index([]bool{name == jsonType, isJSON(name), name == formType, name == multipartType, name == "*/*", true}, true)
	}
	if len(content) == 0 {
		return node.Field{}
	}
	return slices.MinFunc(content, func(a, b node.Field) int { return rank(a) - rank(b) })
}

// contentOf gives Swagger's consumes or produces as the content map of OpenAPI 3.
func (d *document) contentOf(op *operation, key string, schema *node.Node) (content []node.Field) {
	mediaTypes := texts(cmp.Or(filled(op.node.Get(key)), d.root.Get(key)))
	if mediaTypes == nil {
		mediaTypes = []string{jsonType}
	}
	for _, mediaType := range mediaTypes {
		content = append(content, field(mediaType, object(field("schema", schema))))
	}
	return content
}

func (r *request) addBody(parameters []*node.Node) {
	if body := r.resolve(r.op.node.Get("requestBody")); body != nil {
		r.content(preferred(fields(body.Get("content"))), body)
		return
	}
	properties, required, mediaType := object(), list(), formType
	for _, p := range parameters {
		switch name := text(p.Get("name")); text(p.Get("in")) {
		case "body":
			r.content(preferred(r.contentOf(r.op, "consumes", p.Get("schema"))), p)
			return
		case "formData":
			set(properties, name, p)
			if isTrue(p.Get("required")) {
				required.Items = append(required.Items, str(name))
			}
			if isBinary(p) {
				mediaType = multipartType
			}
		}
	}
	if filled(properties) == nil {
		return
	}
	if essence(preferred(slices.DeleteFunc(r.contentOf(r.op, "consumes", nil), func(f node.Field) bool { return isJSON(f.Key) })).Key) == multipartType {
		mediaType = multipartType
	}
	r.content(field(mediaType, object(field("schema", object(field("properties", properties), field("required", required))), field("encoding", properties))), nil)
}

func isBinary(schema *node.Node) bool {
	return text(schema.Get("type")) == "file" || text(schema.Get("format")) == "binary" ||
		schema.Get("contentMediaType") != nil && schema.Get("contentEncoding") == nil && typeOf(schema) != "object"
}

// content adds a body of one media type. Holder is what says whether it is required.
func (r *request) content(media node.Field, holder *node.Node) {
	if media.Value == nil {
		return
	}
	source, name := media.Value.Get("schema"), essence(media.Key)
	flat := r.flatten(source)
	// Authors leave required out far more often than they mean a body to be optional.
	required := text(holder.Get("required")) != "false"
	key := map[string]string{formType: "form", multipartType: "multipart"}[name]
	if isJSON(name) && !isBinary(flat) || strings.Contains(name, "*") && flat != nil && typeOf(flat) != "string" {
		key = "json"
	}
	if name != jsonType && key != "form" && key != "multipart" && !strings.Contains(name, "*") || name == jsonType && key == "" {
		set(r.headers, "Content-Type", str(literal(media.Key)))
	}
	open := flat.Get("additionalProperties")
	whole := func(schema *node.Node) string {
		return marked(r.param("body", "request", schema, isTrue(holder.Get("required"))))
	}
	switch description := strings.TrimSpace(text(holder.Get("description"))); {
	case key == "" && (isBinary(flat) || !strings.HasPrefix(name, "text/") && !strings.HasSuffix(name, "xml") && flat == nil):
		r.body = field("body", object(field("base64", str(whole(base64Schema(description))))))
	case key == "":
		r.body = field("body", str(whole(object(field("type", str("string")), field("description", str(strings.TrimSpace(description+" (as "+name+")")))))))
	case filled(flat.Get("properties")) != nil && typeOf(flat) == "object" && choices(flat) == nil && (key != "json" || open == nil || text(open) == "false"):
		r.body = field(key, r.bodyFields(key, flat, media.Value.Get("encoding"), required))
	default:
		schema := r.requests.convert(source, false)
		if schema.Get("description") == nil {
			set(schema, "description", filled(str(description)))
		}
		if key != "json" && schema.Get("$ref") == nil {
			set(schema, "type", str("object"))
		}
		r.body = field(key, str(whole(schema)))
	}
}

func base64Schema(description string) *node.Node {
	return object(field("type", str("string")), field("contentEncoding", str("base64")), field("description", str(strings.TrimSpace(description+" (in base64)"))))
}

// bodyFields makes a param of each field of an object, and gives the map that sends them.
func (r *request) bodyFields(key string, schema, encodings *node.Node, required bool) *node.Node {
	out, needed := object(), texts(schema.Get("required"))
	for _, p := range fields(schema.Get("properties")) {
		if r.requests.hidden(p.Value) {
			continue
		}
		flat, encoding := r.flatten(p.Value), encodings.Get(p.Key)
		param := func(schema *node.Node) string {
			return r.param(p.Key, "body", schema, required && slices.Contains(needed, p.Key) && !r.requests.endless(p.Key, p.Value))
		}
		description, mediaType := strings.TrimSpace(text(flat.Get("description"))), text(encoding.Get("contentType"))
		var value *node.Node
		switch {
		case key == "multipart" && isBinary(flat):
			value = object(field("base64", str(marked(param(base64Schema(description))))))
			set(value, "filename", str(marked(r.param(p.Key+"_filename", "body", object(field("type", str("string"))), false))))
			if !strings.ContainsAny(mediaType, "*,") {
				set(value, "content_type", filled(str(literal(mediaType))))
			}
		case key == "multipart" && isBinary(r.flatten(flat.Get("items"))):
			value = str(marked(fmt.Sprintf("map(%s ?? [], ({base64: #}))", param(object(field("type", str("array")), field("items", base64Schema(description)))))))
		default:
			style := ""
			if key == "form" && isJSON(mediaType) {
				style = "json"
			} else if key == "form" || key == "multipart" && (r.swagger || cmp.Or(encoding.Get("style"), encoding.Get("explode")) != nil) {
				style = r.style(encoding, "query", flat)
			}
			value = str(styled(param(r.requests.convert(p.Value, false)), style, p.Key))
		}
		out.Fields = append(out.Fields, field(p.Key, value))
	}
	return out
}

// success gives an operation's first 2xx response, or else its default, and the media types that it comes in.
func (d *document) success(op *operation) (status int, response *node.Node, content []node.Field) {
	for _, f := range fields(op.node.Get("responses")) {
		if code, err := strconv.Atoi(strings.ReplaceAll(strings.ToUpper(f.Key), "X", "0")); err == nil && code/100 == 2 && (status == 0 || code < status) {
			status, response = code, f.Value
		}
	}
	// What is wrong with a response is no reason not to send the request.
	before := len(d.problems)
	response = d.resolve(cmp.Or(response, op.node.Get("responses").Get("default")))
	d.problems = d.problems[:before]
	content = fields(response.Get("content"))
	if response.Get("schema") != nil || response.Get("examples") != nil {
		content = d.contentOf(op, "produces", response.Get("schema"))
	}
	return cmp.Or(status, 200), response, content
}

func (d *document) response(op *operation) *config.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.takeProblems()
	status, response, content := d.success(op)
	if response == nil {
		return nil
	}
	media := preferred(content)
	out := &config.Response{Status: status, MediaType: media.Key}
	source := media.Value.Get("schema")
	if source != nil {
		root := d.responses.convert(source, false)
		out.Schema = d.responses.bundle(root, 1).selfContained(root)
	}
	examples := []*node.Node{media.Value.Get("example"), response.Get("examples").Get(media.Key)}
	for _, f := range fields(media.Value.Get("examples")) {
		examples = append(examples, d.resolve(f.Value).Get("value"))
	}
	examples = append(append(examples, d.flatten(source).Get("example")), items(d.flatten(source).Get("examples"))...)
	out.Examples = slices.DeleteFunc(examples, func(n *node.Node) bool { return n == nil })
	return out
}

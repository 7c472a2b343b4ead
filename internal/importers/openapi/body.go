package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

func baseMediaType(mediaType string) string {
	name, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func isJSON(mediaType string) bool {
	return strings.HasSuffix(baseMediaType(mediaType), "/json") || strings.HasSuffix(baseMediaType(mediaType), "+json")
}

// preferred gives the entry of a content map that serves a caller best, or nothing.
func preferred(content []node.Field) node.Field {
	rank := func(f node.Field) int {
		name := baseMediaType(f.Key)
		return slices.Index([]bool{name == jsonType, isJSON(name), name == formType, name == multipartType, name == "*/*", true}, true)
	}
	if len(content) == 0 {
		return node.Field{}
	}
	return slices.MinFunc(content, func(a, b node.Field) int { return rank(a) - rank(b) })
}

// contentOf gives Swagger's consumes or produces as the content map of OpenAPI 3.
func (d *document) contentOf(op *operation, key string, schema *node.Node) (content []node.Field) {
	mediaTypes := texts(cmp.Or(nonEmpty(op.node.Get(key)), d.root.Get(key)))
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
	if nonEmpty(properties) == nil {
		return
	}
	if baseMediaType(preferred(slices.DeleteFunc(r.contentOf(r.op, "consumes", nil), func(f node.Field) bool { return isJSON(f.Key) })).Key) == multipartType {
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
	source, name := media.Value.Get("schema"), baseMediaType(media.Key)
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
		return expression(r.param("body", "request", schema, isTrue(holder.Get("required"))))
	}
	switch description := trimmed(holder.Get("description")); {
	case key == "" && (isBinary(flat) || !strings.HasPrefix(name, "text/") && !strings.HasSuffix(name, "xml") && flat == nil):
		r.body = field("body", object(field("base64", str(whole(base64Schema(description))))))
	case key == "":
		r.body = field("body", str(whole(object(field("type", str("string")), field("description", str(strings.TrimSpace(description+" (as "+name+")")))))))
	case nonEmpty(flat.Get("properties")) != nil && typeOf(flat) == "object" && choices(flat) == nil && (key != "json" || open == nil || text(open) == "false"):
		r.body = field(key, r.bodyFields(key, flat, media.Value.Get("encoding"), required))
	default:
		schema := r.requests.convert(source, false)
		if schema.Get("description") == nil {
			set(schema, "description", nonEmpty(str(description)))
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
		if r.requests.omitted(p.Value) {
			continue
		}
		flat, encoding := r.flatten(p.Value), encodings.Get(p.Key)
		param := func(schema *node.Node) string {
			return r.param(p.Key, "body", schema, required && slices.Contains(needed, p.Key) && !r.requests.isNonNullSelfRef(p.Key, p.Value))
		}
		description, mediaType := trimmed(flat.Get("description")), text(encoding.Get("contentType"))
		var value *node.Node
		switch {
		case key == "multipart" && isBinary(flat):
			value = object(field("base64", str(expression(param(base64Schema(description))))))
			set(value, "filename", str(expression(r.param(p.Key+"_filename", "body", typed("string"), false))))
			if !strings.ContainsAny(mediaType, "*,") {
				set(value, "content_type", nonEmpty(str(literal(mediaType))))
			}
		case key == "multipart" && isBinary(r.flatten(flat.Get("items"))):
			value = str(expression(fmt.Sprintf("map(%s ?? [], ({base64: #}))", param(object(field("type", str("array")), field("items", base64Schema(description)))))))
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

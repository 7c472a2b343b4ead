package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
)

func (r *request) addBody(parameters []*node.Node) {
	if body := r.resolve(r.op.node.Get("requestBody")); body != nil {
		r.content(fields(body.Get("content")), body)
		return
	}
	properties, required, mediaType := object(), list(), formType
	for _, p := range parameters {
		switch name := text(p.Get("name")); text(p.Get("in")) {
		case "body":
			r.content(r.contentOf(r.op, "consumes", p.Get("schema")), p)
			return
		case "formData":
			set(properties, name, p)
			if isTrue(p.Get("required")) {
				required.Items = append(required.Items, str(name))
			}
			if r.fileKindsOf(p, nil).any() {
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
	r.content([]node.Field{field(mediaType, object(field("schema", object(field("properties", properties), field("required", required))), field("encoding", properties)))}, nil)
}

// bodyMedia chooses among the media types of a body. Multipart wins if it has a file that the preferred type names
// too, since only multipart can carry the bytes.
func (r *request) bodyMedia(offered []node.Field) node.Field {
	// A form has names for its values, so a list or a text goes in another type if there is one.
	if others := slices.DeleteFunc(slices.Clone(offered), func(media node.Field) bool {
		name, source := baseMediaType(media.Key), media.Value.Get("schema")
		return (name == formType || name == multipartType) && !mayBeObject(r.flatten(source))
	}); len(others) > 0 {
		offered = others
	}
	best := preferred(offered)
	for _, media := range offered {
		if baseMediaType(media.Key) != multipartType || media.Key == best.Key {
			continue
		}
		for _, p := range fields(r.flatten(best.Value.Get("schema")).Get("properties")) {
			own := r.flatten(media.Value.Get("schema")).Get("properties").Get(p.Key)
			if own != nil && !r.requests.omitted(own) && !isUntyped(r.flatten(own)) && r.fileKindsOf(own, nil).any() && r.fileKindsOf(p.Value, encodedAsJSON()).any() {
				return media
			}
		}
	}
	return best
}

func mayBeObject(flat *node.Node) bool {
	return typeOf(flat) == "object" || typeOf(flat) == "" && typesOf(flat) == nil
}

func encodedAsJSON() *node.Node { return object(field("contentType", str(jsonType))) }

// content adds a body in one of the media types that are offered. Holder is what says whether it is required.
func (r *request) content(offered []node.Field, holder *node.Node) {
	media := r.bodyMedia(offered)
	if media.Value == nil {
		return
	}
	source, name := media.Value.Get("schema"), baseMediaType(media.Key)
	flat, description := r.flatten(source), trimmed(holder.Get("description"))
	whole := func(schema *node.Node) string {
		return importers.Expression(r.param("body", "request", schema, isTrue(holder.Get("required"))))
	}
	key := map[string]string{formType: "form", multipartType: "multipart"}[name]
	switch wildcard := strings.Contains(name, "*"); {
	case key != "":
	case r.isBinaryBody(source, name):
		r.binaryBody(offered, whole(base64Schema(description)))
		return
	case isJSON(name), wildcard && !isTextType(name) && typeOf(flat) != "string",
		name == "text/plain" && typeOf(flat) == "object": // plain text has no other way to write an object
		key = "json"
		if name != jsonType && !wildcard {
			set(r.headers, "Content-Type", str(importers.Literal(media.Key)))
		}
	default:
		if !wildcard {
			set(r.headers, "Content-Type", str(importers.Literal(media.Key)))
		}
		r.body = field("body", str(whole(textSchema(description, name))))
		return
	}
	if parts := r.separateFields(key, media.Value); parts != nil {
		// Authors leave required out far more often than they mean a body to be optional.
		optional := text(holder.Get("required")) == "false"
		r.omitEmptyBody = optional && slices.ContainsFunc(parts, func(f bodyField) bool { return f.required })
		values := object()
		for _, f := range parts {
			f.required = f.required && !optional && !r.requests.isNonNullSelfRef(f.name, f.schema)
			values.Fields = append(values.Fields, field(f.name, r.fieldValue(key, f, media.Value.Get("encoding").Get(f.name))))
		}
		r.body = field(key, values)
		return
	}
	schema := r.requests.convert(source, false)
	if schema.Get("description") == nil {
		set(schema, "description", nonEmpty(str(description)))
	}
	if key != "json" && schema.Get("$ref") == nil {
		set(schema, "type", str("object"))
	}
	r.body = field(key, str(whole(schema)))
}

// isBinaryBody reports whether a body that is no form is sent as bytes.
func (r *request) isBinaryBody(source *node.Node, mediaType string) bool {
	if !isTextType(mediaType) && (source == nil || isUntyped(r.flatten(source)) && mediaType != "*/*" && mediaType != "application/*") {
		return true
	}
	options := r.alternatives(source)
	return options != nil && !slices.ContainsFunc(options, func(flat *node.Node) bool {
		// Generators put "type: object" on an image or an archive, which is bytes all the same.
		return !r.isBinary(flat, mediaType) && (typeOf(flat) == "string" || !isBinaryType(mediaType))
	})
}

// binaryBody sends bytes. Of several media types, the step takes the one that they fit.
func (r *request) binaryBody(offered []node.Field, base64 string) {
	var mediaTypes []string
	for _, media := range offered {
		if name := baseMediaType(media.Key); name != formType && name != multipartType && r.isBinaryBody(media.Value.Get("schema"), name) {
			mediaTypes = append(mediaTypes, media.Key)
		}
	}
	// Swagger's consumes often keeps the document's JSON beside the type that is meant.
	if others := slices.DeleteFunc(slices.Clone(mediaTypes), isJSON); len(others) > 0 {
		mediaTypes = others
	}
	if !slices.Equal(mediaTypes, []string{"*/*"}) {
		set(r.headers, "Content-Type", str(importers.Literal(strings.Join(mediaTypes, ", "))))
	}
	r.body = field("body", object(field("base64", str(base64))))
}

// separateFields gives the fields of a body if each is to be a param, or nil if the body is one param.
func (r *request) separateFields(key string, media *node.Node) []bodyField {
	source, encodings := media.Get("schema"), media.Get("encoding")
	flat := r.flatten(source)
	more := flat.Get("additionalProperties")
	open := flat.Get("patternProperties") != nil || key == "json" && more != nil && text(more) != "false"
	if key == "multipart" && !mayBeObject(flat) && r.fileKindsOf(source, nil).any() {
		// The document gives the part no name, and this is the usual one.
		return []bodyField{{name: "file", schema: source, required: true}}
	}
	if !mayBeObject(flat) || key == "json" && (open || choices(flat) != nil) {
		return nil
	}
	parts := r.fieldsOf(source)
	// Only a param of its own can be sent as a file, or as its encoding says.
	if (open || choices(flat) != nil) && !slices.ContainsFunc(parts, func(f bodyField) bool {
		return encodings.Get(f.name) != nil || key == "multipart" && r.fileKindsOf(f.schema, nil).any()
	}) {
		return nil
	}
	if len(parts) == 0 && nonEmpty(flat.Get("properties")) == nil {
		return nil
	}
	return append([]bodyField{}, parts...)
}

// fieldValue makes a param of one field of a body, and gives the value that sends it.
func (r *request) fieldValue(key string, f bodyField, encoding *node.Node) *node.Node {
	flat := r.flatten(f.schema)
	if key == "multipart" {
		if kinds := r.fileKindsOf(f.schema, encoding); kinds.any() {
			return r.fileValue(f, kinds, cmp.Or(text(encoding.Get("contentType")), kinds.mediaType))
		}
	}
	schema, style, mediaType := r.requests.convert(f.schema, false), "", ""
	switch {
	case key == "json":
	case r.swagger || hasStyle(encoding):
		style = r.style(encoding, "query", flat)
	default:
		mediaType, _, _ = strings.Cut(cmp.Or(text(encoding.Get("contentType")), text(flat.Get("contentMediaType"))), ",")
		if strings.Contains(mediaType, "*") {
			mediaType = ""
		}
	}
	switch {
	case isJSON(mediaType) && key == "form":
		style = "json"
	case mediaType != "" && !isJSON(mediaType) && typeOf(flat) == "object":
		schema = textSchema(trimmed(flat.Get("description")), mediaType)
	}
	value := styled(r.valueParam(f.name, "body", noted(schema, f.note), flat, f.required), style, f.name)
	if key == "multipart" && mediaType != "" {
		return object(field("value", str(value)), field("content_type", str(importers.Literal(mediaType))))
	}
	return str(value)
}

// fileValue makes the params of a field that holds files. If it may hold something else, that has a param of its own.
func (r *request) fileValue(f bodyField, kinds fileKinds, mediaType string) *node.Node {
	content := noted(base64Schema(trimmed(r.flatten(f.schema).Get("description"))), f.note)
	if kinds.files {
		label := ""
		if mediaType != "" {
			label = ", content_type: " + string(str(strings.NewReplacer("{", "", "}", "").Replace(mediaType)).JSON())
		}
		files := r.param(f.name, "body", object(field("type", str("array")), field("items", content)), f.required)
		return str(importers.Expression(fmt.Sprintf("map(%s ?? [], ({base64: #%s}))", files, label)))
	}
	file := object(field("base64", str(importers.Expression(r.param(f.name, "body", content, f.required && kinds.others == nil)))),
		field("filename", str(importers.Expression(r.param(f.name+"_filename", "body", typed("string"), false)))), field("content_type", nonEmpty(str(importers.Literal(mediaType)))))
	if !slices.ContainsFunc(kinds.others, func(other *node.Node) bool { return typeOf(other) == "string" }) {
		return file
	}
	inPlace := noted(typed("string"), "(text to send in place of the file "+f.name+")")
	return list(file, str(importers.Expression(r.param(f.name+"_text", "body", inPlace, false))))
}

// noted gives a converted schema with a note after its description.
func noted(schema *node.Node, note string) *node.Node {
	if note == "" {
		return schema
	}
	return set(clone(schema), "description", str(strings.TrimSpace(text(schema.Get("description"))+" "+note)))
}

package openapi

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/schema"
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

// isTextType reports whether a media type is known to be text. Some are neither this nor known to be binary.
func isTextType(mediaType string) bool {
	name := baseMediaType(mediaType)
	return strings.HasPrefix(name, "text/") || slices.ContainsFunc([]string{"json", "xml", "yaml"}, func(end string) bool { return strings.HasSuffix(name, end) })
}

// isBinaryType reports whether a media type is known not to be text.
func isBinaryType(mediaType string) bool {
	kind, subtype, _ := strings.Cut(baseMediaType(mediaType), "/")
	return !isTextType(mediaType) && (slices.Contains([]string{"image", "audio", "video", "font"}, kind) ||
		slices.ContainsFunc([]string{"octet-stream", "binary", "pdf", "zip", "x-tar", "protobuf", "msgpack", "cbor", "msword", "vnd.ms-", "officedocument", "opendocument"},
			func(mark string) bool { return strings.Contains(subtype, mark) }))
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

// declaredTypes gives what Swagger's consumes or produces says of an operation.
func (d *document) declaredTypes(op *operation, key string) []string {
	return texts(cmp.Or(nonEmpty(op.node.Get(key)), d.root.Get(key)))
}

// contentOf gives Swagger's consumes or produces as the content map of OpenAPI 3.
func (d *document) contentOf(op *operation, key string, schema *node.Node) (content []node.Field) {
	mediaTypes := d.declaredTypes(op, key)
	if mediaTypes == nil {
		mediaTypes = []string{jsonType}
	}
	for _, mediaType := range mediaTypes {
		content = append(content, field(mediaType, object(field("schema", schema))))
	}
	return content
}

// accept gives the Accept header for an operation, or "" if its document names no type or any will do.
func (d *document) accept(op *operation) string {
	successes, failures := d.replyTypes(op)
	if slices.Contains(successes, jsonType) {
		return jsonType
	}
	if i := slices.IndexFunc(successes, func(name string) bool { return isJSON(name) && !strings.Contains(name, "*") }); i >= 0 {
		return successes[i]
	}
	if len(successes) == 0 || slices.Contains(successes, "*/*") {
		return ""
	}
	// Without these, a strict service answers 406 in place of its error.
	for _, name := range failures {
		if !slices.Contains(successes, name) {
			successes = append(successes, name+";q=0.5")
		}
	}
	return strings.Join(schema.Distinct(successes), ", ")
}

// replyTypes gives the media types that an operation's successes and failures come in.
func (d *document) replyTypes(op *operation) (successes, failures []string) {
	if d.swagger {
		_, response, _ := d.successResponse(op)
		// The document's own produces is often left at JSON for operations that give a file, or nothing.
		if own := texts(op.node.Get("produces")); own != nil {
			successes = own
		} else if response.Get("schema") != nil {
			successes = d.declaredTypes(op, "produces")
		}
		if d.isBinary(d.flatten(response.Get("schema")), "") {
			failures = slices.DeleteFunc(slices.Clone(successes), func(name string) bool { return !isJSON(name) })
			successes = slices.DeleteFunc(successes, isJSON)
		}
		return successes, failures
	}
	// What is wrong with a response is no reason not to send the request.
	defer func(before int) { d.problems = d.problems[:before] }(len(d.problems))
	responses := fields(op.node.Get("responses"))
	isSuccess := func(response node.Field) bool { return strings.HasPrefix(response.Key, "2") }
	for _, response := range responses {
		into := &failures
		if isSuccess(response) || response.Key == "default" && !slices.ContainsFunc(responses, isSuccess) {
			into = &successes
		}
		for _, media := range fields(d.resolve(response.Value).Get("content")) {
			*into = append(*into, media.Key)
		}
	}
	return successes, failures
}

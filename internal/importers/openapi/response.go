package openapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// successResponse gives an operation's first 2xx response, or else its default, and the media types that it comes in.
func (d *document) successResponse(op *operation) (status int, response *node.Node, content []node.Field) {
	for _, f := range fields(op.node.Get("responses")) {
		if code, err := strconv.Atoi(strings.ReplaceAll(strings.ToUpper(f.Key), "X", "0")); err == nil && code/100 == 2 && (status == 0 || code < status) {
			status, response = code, f.Value
		}
	}
	// What is wrong with a response is no reason not to send the request.
	before := len(d.problems)
	response = d.resolve(cmp.Or(response, op.node.Get("responses").Get("default")))
	d.problems = d.problems[:before]
	return cmp.Or(status, 200), response, d.responseContent(op, response)
}

func (d *document) responseContent(op *operation, response *node.Node) []node.Field {
	if response.Get("schema") != nil || response.Get("examples") != nil {
		return d.contentOf(op, "produces", response.Get("schema"))
	}
	return fields(response.Get("content"))
}

func (d *document) response(op *operation) *config.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.takeProblems()
	status, response, _ := d.successResponse(op)
	return d.convertResponse(op, status, response)
}

func (d *document) failure(op *operation, status int) *config.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.takeProblems()
	all, code := op.node.Get("responses"), strconv.Itoa(status)
	out := d.convertResponse(op, status, d.resolve(cmp.Or(all.Get(code), all.Get(code[:1]+"XX"), all.Get(code[:1]+"xx"), all.Get("default"))))
	if out != nil {
		out.Fallback = all.Get(code) == nil
	}
	return out
}

func (d *document) responseSchema(source *node.Node) *node.Node {
	root := d.responses.convert(source, false)
	return d.responses.responseBundle(root).selfContained(root)
}

func (d *document) convertResponse(op *operation, status int, response *node.Node) *config.Response {
	if response == nil {
		return nil
	}
	media := preferred(d.responseContent(op, response))
	out := &config.Response{Status: status, MediaType: media.Key}
	source := media.Value.Get("schema")
	if source != nil {
		out.Schema = d.responseSchema(source)
	}
	for _, f := range fields(response.Get("headers")) {
		// In Swagger a header is its own schema.
		header := d.resolve(f.Value)
		rules := clone(d.responseSchema(cmp.Or(header.Get("schema"), header, object())))
		if example := header.Get("example"); example != nil {
			set(rules, "examples", list(example))
		}
		out.Headers = append(out.Headers, field(f.Key, rules))
	}
	examples := []*node.Node{media.Value.Get("example"), response.Get("examples").Get(media.Key)}
	for _, f := range fields(media.Value.Get("examples")) {
		examples = append(examples, d.resolve(f.Value).Get("value"))
	}
	examples = append(append(examples, d.flatten(source).Get("example")), items(d.flatten(source).Get("examples"))...)
	out.Examples = slices.DeleteFunc(examples, func(n *node.Node) bool { return n == nil })
	return out
}

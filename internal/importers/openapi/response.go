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
	status, response, content := d.successResponse(op)
	if response == nil {
		return nil
	}
	media := preferred(content)
	out := &config.Response{Status: status, MediaType: media.Key}
	source := media.Value.Get("schema")
	if source != nil {
		root := d.responses.convert(source, false)
		out.Schema = d.responses.responseBundle(root).selfContained(root)
	}
	examples := []*node.Node{media.Value.Get("example"), response.Get("examples").Get(media.Key)}
	for _, f := range fields(media.Value.Get("examples")) {
		examples = append(examples, d.resolve(f.Value).Get("value"))
	}
	examples = append(append(examples, d.flatten(source).Get("example")), items(d.flatten(source).Get("examples"))...)
	out.Examples = slices.DeleteFunc(examples, func(n *node.Node) bool { return n == nil })
	return out
}

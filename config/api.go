package config

import (
	"reflect"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// API is an OpenAPI document as config values. It is safe for concurrent use.
type API struct {
	// Operations are in the document's order.
	Operations []*Operation
}

// Operation is one method on one path. Nothing of it is converted until it is asked for.
type Operation struct {
	// Name is unique in the document, and fit for a tool. ID is the operationId as written, or "".
	Name, ID     string
	Method, Path string
	Tags         []string
	Pos          node.Pos
	// Route gives the operation as the route that a person would write, for DecodeRoute, less the params that
	// are named. It is nil if a problem is more than a warning. Peers is how many operations are listed along
	// with it: the more there are, the less deep each one's schema goes.
	Route func(peers int, without ...string) (*node.Node, node.Problems)
	// Response gives what a success looks like, or nil if the document does not say.
	Response func() *Response
	// Failure gives the response for an error status, or nil if the document does not say.
	Failure func(status int) *Response
	// Outline is far cheaper than Route or Response, and so may be asked of every operation.
	Outline func() *Outline
}

// Outline is what an operation takes and gives, by names and types alone.
type Outline struct {
	// Path and Query have its parameters.
	Path, Query []*Shape
	// Body and Reply are nil where the document gives no schema.
	Body, Reply *Shape
}

// Shape is the top levels of a schema. Of several choices it has the first.
type Shape struct {
	// Name is that of the field or parameter, and Ref that of the schema if the document names it.
	Name, Ref string
	// Type is a JSON Schema type or "". Default and Minimum are as written, or "".
	Type, Default, Minimum string
	Fields                 []*Shape
	Items                  *Shape
}

// MatchesAny reports whether a pattern fits its name, its ID, one of its tags as tag:NAME, or its method as http:GET.
func (op *Operation) MatchesAny(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if protocol.Match(pattern, op.Name) || op.ID != "" && protocol.Match(pattern, op.ID) {
			return true
		}
		if method, ok := strings.CutPrefix(pattern, "http:"); ok {
			return strings.EqualFold(method, op.Method)
		}
		wanted, tagged := strings.CutPrefix(pattern, "tag:")
		return tagged && wanted != "" && slices.ContainsFunc(op.Tags, func(tag string) bool { return protocol.Match(wanted, tag) })
	})
}

// Response describes one of an operation's responses.
type Response struct {
	Status int
	// MediaType is "" and Schema nil where the document gives none. Schema is self-contained JSON Schema 2020-12.
	MediaType string
	Schema    *node.Node
	// Examples are whole bodies that the document's author wrote.
	Examples []*node.Node
	// Headers has a self-contained schema for each header that is declared.
	Headers []node.Field
	// Fallback means that it is the document's default response, or one for a range of statuses.
	Fallback bool
}

// Find gives the operation with this name, operationId or "METHOD /path", or nil.
func (a *API) Find(name string) *Operation {
	var found *Operation
	for _, op := range a.Operations {
		if op.Name == name {
			return op
		}
		if found == nil && (op.ID == name || op.Method+" "+op.Path == name) {
			found = op
		}
	}
	return found
}

// DecodeRoute decodes a route that no config file holds, just as Load would.
func (c *Config) DecodeRoute(name string, n *node.Node) (*Route, node.Problems) {
	tools := c.shape.key("tools")
	d := &decoder{eval: c.eval, constants: c.Constants, pathParts: []pathPart{{"", n.Pos, c.shape}, {tools.name, n.Pos, tools.shape}}}
	var route *Route
	d.decodeAt(name, n.Pos, reflect.ValueOf(&route).Elem(), n, tools.shape.elem, tools)
	return route, d.problems
}

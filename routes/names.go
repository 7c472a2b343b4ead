package routes

import (
	"fmt"
	"maps"
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/schema"
)

// reads is what a body's expressions look at, so that a call builds nothing else.
type reads struct {
	params, request, client, caller bool
	response, responseBody          bool
	responseHeaders                 bool
	// bodyKeys are the fields of response.body that are read by name, and wholeBody means that more may be.
	bodyKeys  []string
	wholeBody bool
	// paths has each name with as much of its path as was written literally.
	paths [][]string
	files []string
}

func (rs *reads) note(paths [][]string) {
	for _, path := range paths {
		rs.paths = append(rs.paths, path)
		switch path[0] {
		case "params":
			rs.params = true
		case "request":
			rs.request = true
		case "client":
			rs.client = true
		case "caller":
			rs.caller = true
		case "response":
			rs.response = true
			rs.responseBody = rs.responseBody || len(path) == 1 || path[1] == "body"
			if len(path) > 2 && path[1] == "body" {
				rs.bodyKeys = append(rs.bodyKeys, path[2])
			} else if len(path) == 1 || path[1] == "body" {
				rs.wholeBody = true
			}
			rs.responseHeaders = rs.responseHeaders || len(path) == 1 || path[1] == "headers"
		}
	}
}

// names is what the expressions at one place in a config may read.
type names struct {
	*compiler
	bound map[string]*expr.Shape
	// hidden says why a name that exists elsewhere can't be read here.
	hidden  map[string]string
	secrets bool
	reads   *reads
}

func closedShape(fields ...string) *expr.Shape {
	shape := &expr.Shape{Fields: map[string]*expr.Shape{}, Closed: true}
	for _, name := range fields {
		shape.Fields[name] = nil
	}
	return shape
}

func fieldsShape(fields []schema.Field, closed bool) *expr.Shape {
	if len(fields) == 0 && !closed {
		return nil
	}
	shape := &expr.Shape{Fields: map[string]*expr.Shape{}, Closed: closed}
	for _, f := range fields {
		shape.Fields[f.Name] = fieldsShape(f.Fields, f.Closed)
	}
	return shape
}

// callerNames gives the names that describe who is calling.
func (c *compiler) callerNames(rs *reads) *names {
	return &names{compiler: c, reads: rs, hidden: map[string]string{}, bound: map[string]*expr.Shape{
		"request": messageShape("method", "name", "meta", "protocol_version"),
		"client":  closedShape("name", "version", "capabilities"),
		"caller":  {Closed: true, Fields: map[string]*expr.Shape{"id": {Like: ""}, "scopes": {Like: []any{}}, "claims": {Like: map[string]any{}}}},
	}}
}

// nested gives names whose additions stay out of n.
func (n *names) nested() *names {
	inner := *n
	inner.bound, inner.hidden = maps.Clone(n.bound), maps.Clone(n.hidden)
	return &inner
}

func (n *names) bind(name string, shape *expr.Shape) {
	n.bound[name] = shape
	delete(n.hidden, name)
}

func (n *names) hide(name, why string) {
	n.hidden[name] = why
	delete(n.bound, name)
}

func (n *names) has(name string) bool {
	_, ok := n.bound[name]
	return ok
}

// declare binds a name that the author chose.
func (n *names) declare(name string, at node.Pos) {
	builtIn := []string{"params", "response", "request", "client", "caller", "data", "error", "env", "secrets", "login"}
	if slices.Contains(builtIn, name) {
		n.hint(at, fmt.Sprintf("%q is a built-in name", name), "choose another")
		return
	}
	n.check(at, expr.CheckName(name))
	n.bind(name, nil)
}

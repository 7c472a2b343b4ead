package openapi

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// manyLines is the length from which an import points to the short form.
const manyLines = 1000

// Import gives a config, as YAML, with a tool for each operation of a document, or each that a pattern of only matches.
// An address takes the place of the document's server. The config is nil if a problem is an error.
func Import(path, address string, sources *node.Sources, only ...string) ([]byte, node.Problems) {
	c, problems := convert(path, address, sources, only)
	if c == nil {
		return nil, problems
	}
	c.out.Upstreams = protocol.Object{}.With(c.upstream, c.declaration.JSON())
	for _, tool := range c.tools {
		step := tool.Value.Get("http")
		for _, key := range c.queryKeys {
			set(step, "query", set(clone(step.Get("query")), key.name, str(importers.Expression(key.secret))))
		}
		c.out.Tools = append(c.out.Tools, protocol.Member{Name: tool.Key, Value: withoutDefaults(tool.Value).JSON()})
	}
	c.out.Schemas = nonEmpty(c.schemas).JSON()
	text := c.out.Write(&problems)
	if lines := bytes.Count(text, []byte("\n")); lines >= manyLines {
		problems.Warnf(node.Pos{}, "--reference prints a short one that points at the document, and --only PATTERN takes fewer operations",
			"the config has %d lines", lines)
	}
	return text, problems
}

// Reference is Import for a config that names the document and exposes its operations.
func Reference(path, address string, sources *node.Sources, only ...string) ([]byte, node.Problems) {
	c, problems := convert(path, address, sources, only)
	if c == nil {
		return nil, problems
	}
	// Exposed operations have no step in the config, so an API key for the query goes in the url.
	link := text(c.declaration.Get("url"))
	for _, key := range c.queryKeys {
		separator := "?"
		if strings.Contains(link, "?") {
			separator = "&"
		}
		// urlPath escapes all that has a meaning in a query's value, apart from & and +.
		value := fmt.Sprintf(`urlPath(%s) | replace("&", "%%26") | replace("+", "%%2B")`, key.secret)
		link += separator + expr.EscapeQuery(key.name) + "=" + importers.Expression(value)
	}
	expose := str("all")
	if len(only) > 0 {
		patterns := list()
		for _, pattern := range only {
			patterns.Items = append(patterns.Items, str(importers.Literal(pattern)))
		}
		expose = object(field("tools", patterns))
	}
	upstream := overlay(c.declaration, object(field("url", str(link)), field("openapi", str(importers.Literal(filepath.ToSlash(path)))), field("expose", expose)))
	c.out.Upstreams = protocol.Object{}.With(c.upstream, upstream.JSON())
	return c.out.Write(&problems), problems
}

// conversion is what both forms of an import are made from.
type conversion struct {
	*document
	out importers.Config
	// declaration is the upstream as the config has it.
	declaration *node.Node
	queryKeys   []queryKey
	tools       []node.Field
	schemas     *node.Node
}

// queryKey is an API key that goes in each request's query.
type queryKey struct {
	// secret is the expression, without its marker, that reads the key.
	name, secret string
}

// convert gives nil if a problem is an error.
func convert(path, address string, sources *node.Sources, only []string) (*conversion, node.Problems) {
	d, problems := open(path, sources.Read)
	if d == nil {
		return nil, problems
	}
	d.upstream = "api"
	chosen := importers.Choose(d.operations, func(op *operation) *config.Operation { return op.Operation }, only, &problems)
	address = importers.Address(address, d.server(), "the document names no server", &problems)
	if problems.HasErrors() {
		return nil, problems
	}
	d.setAddress(address)
	c := &conversion{document: d, declaration: object(field("type", str("http")), field("url", str(importers.Literal(address)))), schemas: object()}
	c.addCredentials()
	problems = append(problems, slices.DeleteFunc(d.takeProblems(), func(p node.Problem) bool { return !p.Warning })...)
	for _, op := range chosen {
		route, found := d.route(op, len(chosen), nil, c.schemas)
		for _, p := range found {
			p.Message = op.Name + ": " + p.Message
			if !p.Warning {
				p.Message, p.Warning = p.Message+"; the operation is left out", true
			}
			problems = append(problems, p)
		}
		if route != nil {
			c.tools, c.out.Methods = append(c.tools, field(op.Name, route)), append(c.out.Methods, op.Method)
		}
	}
	return c, problems
}

// withoutDefaults takes out of a route what would be so anyway.
func withoutDefaults(route *node.Node) *node.Node {
	step := route.Get("http")
	hasBody := slices.ContainsFunc([]string{"json", "form", "multipart", "xml", "body"}, func(key string) bool { return step.Get(key) != nil })
	if hasBody && text(step.Get("method")) == "POST" {
		set(step, "method", nil)
	}
	if string(route.Get("annotations").JSON()) == `{"readOnlyHint":false}` {
		set(route, "annotations", nil)
	}
	return route
}

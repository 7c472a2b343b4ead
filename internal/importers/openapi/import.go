package openapi

import (
	"bytes"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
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
		if step := tool.Value.Get("http"); nonEmpty(c.query) != nil {
			set(step, "query", overlay(step.Get("query"), c.query))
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
	for _, key := range c.query.Fields {
		separator := "?"
		if strings.Contains(link, "?") {
			separator = "&"
		}
		link += separator + url.QueryEscape(key.Key) + "=" + key.Value.Text
	}
	expose := str("all")
	if len(only) > 0 {
		patterns := list()
		for _, pattern := range only {
			patterns.Items = append(patterns.Items, str(literal(pattern)))
		}
		expose = object(field("tools", patterns))
	}
	upstream := overlay(c.declaration, object(field("url", str(link)), field("openapi", str(literal(filepath.ToSlash(path)))), field("expose", expose)))
	c.out.Upstreams = protocol.Object{}.With(c.upstream, upstream.JSON())
	return c.out.Write(&problems), problems
}

// conversion is what both forms of an import are made from.
type conversion struct {
	*document
	out importers.Config
	// declaration is the upstream's. Query has the API keys that go in each request's query.
	declaration, query *node.Node
	tools              []node.Field
	schemas            *node.Node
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
	c := &conversion{document: d, declaration: object(field("type", str("http")), field("url", str(literal(address)))), query: object(), schemas: object()}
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

// secret declares a secret that the operator is to supply, and gives the expression that reads it.
func (c *conversion) secret(name string) string { return expression(c.out.Secret(name)) }

// requirement gives the schemes that the document asks for, or else those that most operations do, or else its first.
func (d *document) requirement(schemes *node.Node) []node.Field {
	if all := items(d.root.Get("security")); len(all) > 0 && nonEmpty(all[0]) != nil {
		return all[0].Fields
	}
	var best *node.Node
	votes, most := map[string]int{}, 0
	for _, op := range d.operations {
		for _, wanted := range items(op.node.Get("security")) {
			if len(wanted.Fields) > 0 {
				key := wanted.Fields[0].Key
				votes[key]++
				if votes[key] > most {
					best, most = wanted, votes[key]
				}
			}
		}
	}
	if best == nil && nonEmpty(schemes) != nil {
		return []node.Field{field(fields(schemes)[0].Key, list())}
	}
	return fields(best)
}

// addCredentials gives the upstream the auth, headers and query that the document's security asks for.
func (c *conversion) addCredentials() {
	d, upstream, headers := c.document, c.declaration, object()
	schemes := object(fields(d.securitySchemes())...)
	for _, wanted := range d.requirement(schemes) {
		scheme := d.resolve(schemes.Get(wanted.Key))
		kind, name, where := text(scheme.Get("type")), text(scheme.Get("name")), text(scheme.Get("in"))
		tokenURL := d.tokenURL(scheme)
		switch {
		case scheme == nil, d.unsupportedScheme(wanted.Key, scheme), kind == "apiKey" && name == "":
		case kind == "apiKey" && where == "query":
			set(c.query, name, str(c.secret(wanted.Key)))
			d.supplied[keyOf(where, name)] = true
		case kind == "apiKey" && where == "cookie":
			d.supplyHeader("Cookie", name)
			set(headers, "Cookie", str(literal(name)+"="+c.secret(wanted.Key)))
		case kind == "apiKey":
			set(headers, name, str(c.secret(wanted.Key)))
			d.supplyHeader(name, "")
		case upstream.Get("auth") != nil:
		case kind == "basic", strings.EqualFold(text(scheme.Get("scheme")), "basic"):
			set(upstream, "auth", object(field("basic", object(field("username", str(c.secret("username"))), field("password", str(c.secret("password")))))))
		case strings.HasPrefix(tokenURL, "http"):
			scopes := list()
			for _, scope := range texts(wanted.Value) {
				scopes.Items = append(scopes.Items, str(literal(scope)))
			}
			set(upstream, "auth", object(field("oauth2", object(field("token_url", str(literal(tokenURL))),
				field("client_id", str(c.secret("client_id"))), field("client_secret", str(c.secret("client_secret"))), field("scopes", nonEmpty(scopes))))))
		default:
			set(upstream, "auth", object(field("bearer", str(c.secret("token")))))
		}
	}
	set(upstream, "headers", nonEmpty(headers))
}

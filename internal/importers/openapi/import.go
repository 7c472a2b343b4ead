package openapi

import (
	"cmp"
	"strings"

	"mcpproxy/config/node"
)

// Import gives a config, as YAML, with a tool for each operation of a document. An address takes the place of the
// document's server. The config is nil if a problem is an error.
func Import(path, address string, sources *node.Sources) ([]byte, node.Problems) {
	d, problems := open(path, sources)
	if d == nil {
		return nil, problems
	}
	d.upstream = "api"
	server := d.server()
	if _, rest, _ := strings.Cut(strings.TrimSuffix(address, "/"), "://"); address != "" && !strings.Contains(rest, "/") {
		address = strings.TrimSuffix(address, "/") + server.EscapedPath()
	} else if address == "" && (server.Hostname() == "" || !strings.HasPrefix(server.Scheme, "http")) {
		server.Scheme, server.Host = "http", "localhost"
		problems = append(problems, node.Problem{Warning: true, Message: "the document names no server, so the upstream's url is a guess", Hint: "edit it, or give --url"})
	}
	upstream := object(field("type", str("http")), field("url", str(literal(cmp.Or(address, server.String())))))
	d.setAddress(cmp.Or(address, server.String()))
	credentials := d.credentials(upstream)
	named, tools := object(), object()
	for _, op := range d.operations {
		route, found := d.route(op, len(d.operations), nil, named)
		for _, p := range found {
			p.Message = op.Name + ": " + p.Message
			if !p.Warning {
				p.Message, p.Warning = p.Message+"; the operation is left out", true
			}
			problems = append(problems, p)
		}
		if route != nil {
			if nonEmpty(credentials.query) != nil {
				step := route.Get("http")
				set(step, "query", overlay(step.Get("query"), credentials.query))
			}
			tools.Fields = append(tools.Fields, field(op.Name, route))
		}
	}
	out, err := node.Write(object(field("secrets", nonEmpty(credentials.secrets)), field("upstreams", object(field(d.upstream, upstream))),
		field("tools", nonEmpty(tools)), field("schemas", nonEmpty(named))))
	if err != nil {
		problems.Addf(node.Pos{}, "%v", err)
	}
	return out, problems
}

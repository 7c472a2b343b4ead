package openapi

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"mcpproxy/config"
)

// Import gives a config, as YAML, with a tool for each operation of a document. An address takes the place of the
// document's server. The config is nil if a problem is an error.
func Import(path, address string, sources *config.Sources) ([]byte, config.Problems) {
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
		problems = append(problems, config.Problem{Warning: true, Message: "the document names no server, so the upstream's url is a guess", Hint: "edit it, or give --url"})
	}
	upstream := object(field("type", str("http")), field("url", str(literal(cmp.Or(address, server.String())))))
	credentials := d.credentials(upstream)
	named, tools := object(), object()
	for _, op := range d.operations {
		route, found := d.route(op, len(d.operations), nil, named)
		for _, p := range found {
			if p.Message = op.Name + ": " + p.Message; !p.Warning {
				p.Message, p.Warning = p.Message+"; the operation is left out", true
			}
			problems = append(problems, p)
		}
		if route != nil {
			if step := route.Get("http"); filled(credentials.query) != nil {
				set(step, "query", overlay(step.Get("query"), credentials.query))
			}
			tools.Fields = append(tools.Fields, field(op.Name, route))
		}
	}
	var out bytes.Buffer
	for _, section := range object(field("secrets", filled(credentials.secrets)), field("upstreams", object(field(d.upstream, upstream))),
		field("tools", filled(tools)), field("schemas", filled(named))).Fields {
		if out.Len() > 0 {
			out.WriteByte('\n')
		}
		data, err := yaml.Dump(toYAML(object(section), 0), yaml.WithIndent(2), yaml.WithLineWidth(-1))
		if out.Write(data); err != nil {
			problems.Addf(config.Pos{}, "writing YAML: %v", err)
			return nil, problems
		}
	}
	return out.Bytes(), problems
}

func isMap(f config.Field) bool { return f.Value.Kind == config.Object }

// toYAML writes on one line what is short enough, below the level of a tool.
func toYAML(n *config.Node, depth int) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case config.Null:
		out.Value = "null"
	case config.String:
		// A literal block keeps neither every control character nor every kind of leading space.
		lines, odd := strings.Contains(n.Text, "\n"), strings.ContainsFunc(n.Text, func(r rune) bool { return r < ' ' && r != '\n' })
		if out.Tag = "!!str"; odd || n.Text == "<<" || lines && n.Text != strings.TrimSpace(n.Text) {
			out.Style = yaml.DoubleQuotedStyle
		}
	case config.List:
		out.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			out.Content = append(out.Content, toYAML(item, depth+1))
		}
	case config.Object:
		out.Kind = yaml.MappingNode
		for _, f := range n.Fields {
			out.Content = append(out.Content, toYAML(str(f.Key), depth+1), toYAML(f.Value, depth+1))
		}
	}
	nested := slices.ContainsFunc(out.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode && child.Style != yaml.FlowStyle })
	if n.Kind >= config.List && depth > 2 && !nested && (depth > 3 || n.Kind == config.List || !slices.ContainsFunc(n.Fields, isMap)) {
		if data := n.JSON(); len(data) <= 100 && !bytes.Contains(data, []byte("${{")) && !bytes.Contains(data, []byte(`\n`)) {
			out.Style = yaml.FlowStyle
		}
	}
	return out
}

package openapi

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// Import gives a config, as YAML, with a tool for each operation of a document. An address takes the place of the
// document's server. The config is nil if a problem is an error.
func Import(path, address string, sources *node.Sources) ([]byte, node.Problems) {
	d, problems := open(path, sources.Read)
	if d == nil {
		return nil, problems
	}
	d.upstream = "api"
	server := d.server()
	if _, rest, _ := strings.Cut(strings.TrimSuffix(address, "/"), "://"); address != "" && !strings.Contains(rest, "/") {
		address = strings.TrimSuffix(address, "/") + server.EscapedPath()
	} else if address == "" && (server.Hostname() == "" || !strings.HasPrefix(server.Scheme, "http")) {
		server.Scheme, server.Host = "http", "localhost"
		problems.Warnf(node.Pos{}, "edit it, or give --url", "the document names no server, so the upstream's url is a guess")
	}
	address = cmp.Or(address, server.String())
	upstream := object(field("type", str("http")), field("url", str(literal(address))))
	d.setAddress(address)
	credentials := d.credentials(upstream)
	problems = append(problems, slices.DeleteFunc(d.takeProblems(), func(p node.Problem) bool { return !p.Warning })...)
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

// credentials is what an imported config needs to satisfy the document's security.
type credentials struct {
	// query goes into each step, since an upstream has no query of its own.
	secrets, query *node.Node
}

// secret declares a secret that the operator is to supply, and gives the expression that reads it.
func (c credentials) secret(name string) string {
	name = strings.ToLower(strings.ReplaceAll(cleanName(name), "-", "_"))
	if !identifier.MatchString(name) {
		name = "key_" + name
	}
	variable := "API_" + strings.TrimPrefix(strings.ToUpper(name), "API_")
	set(c.secrets, name, object(field("env", str(variable)), field("placeholder", str("fill-me-in"))))
	return expression("secrets." + name)
}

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

// credentials adds auth and headers to an upstream.
func (d *document) credentials(upstream *node.Node) credentials {
	c, headers := credentials{secrets: object(), query: object()}, object()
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
	return c
}

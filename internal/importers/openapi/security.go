package openapi

import (
	"cmp"
	"strings"

	"mcpproxy/config/node"
)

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
	if nonEmpty(best) == nil && nonEmpty(schemes) != nil {
		return []node.Field{field(fields(schemes)[0].Key, list())}
	}
	return fields(best)
}

// credentials adds auth and headers to an upstream.
func (d *document) credentials(upstream *node.Node) credentials {
	defer d.takeProblems()
	c, headers := credentials{secrets: object(), query: object()}, object()
	schemes := object(fields(cmp.Or(d.root.Get("securityDefinitions"), d.root.Get("components").Get("securitySchemes")))...)
	for _, wanted := range d.requirement(schemes) {
		scheme := d.resolve(schemes.Get(wanted.Key))
		kind, name, where := text(scheme.Get("type")), text(scheme.Get("name")), text(scheme.Get("in"))
		tokenURL := text(scheme.Get("flows").Get("clientCredentials").Get("tokenUrl"))
		if text(scheme.Get("flow")) == "application" {
			tokenURL = text(scheme.Get("tokenUrl"))
		}
		switch {
		case scheme == nil, kind == "mutualTLS", kind == "apiKey" && name == "":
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

package openapi

import (
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
)

// secret declares a secret that the operator is to supply, and gives the expression that reads it.
func (c *conversion) secret(name string) string { return importers.Expression(c.out.NewSecret(name)) }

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
	var cookies []string
	for _, wanted := range d.requirement(schemes) {
		scheme := d.resolve(schemes.Get(wanted.Key))
		kind, name, where := text(scheme.Get("type")), text(scheme.Get("name")), text(scheme.Get("in"))
		tokenURL := d.tokenURL(scheme)
		switch {
		case scheme == nil, d.unsupportedScheme(wanted.Key, scheme), kind == "apiKey" && name == "":
		case kind == "apiKey" && where == "query":
			c.queryKeys = append(c.queryKeys, queryKey{name, c.out.NewSecret(wanted.Key)})
			d.supplied[keyOf(where, name)] = true
		case kind == "apiKey" && where == "cookie":
			d.supplyHeader("Cookie", name)
			cookies = append(cookies, importers.Literal(name)+"="+c.secret(wanted.Key))
			set(headers, "Cookie", str(strings.Join(cookies, "; ")))
		case kind == "apiKey":
			set(headers, name, str(c.secret(wanted.Key)))
			d.supplyHeader(name, "")
		case upstream.Get("auth") != nil:
		case kind == "basic", strings.EqualFold(text(scheme.Get("scheme")), "basic"):
			set(upstream, "auth", object(field("basic", object(field("username", str(c.secret("username"))), field("password", str(c.secret("password")))))))
		case strings.HasPrefix(tokenURL, "http"):
			scopes := list()
			for _, scope := range texts(wanted.Value) {
				scopes.Items = append(scopes.Items, str(importers.Literal(scope)))
			}
			set(upstream, "auth", object(field("oauth2", object(field("token_url", str(importers.Literal(tokenURL))),
				field("client_id", str(c.secret("client_id"))), field("client_secret", str(c.secret("client_secret"))), field("scopes", nonEmpty(scopes))))))
		default:
			set(upstream, "auth", object(field("bearer", str(c.secret("token")))))
		}
	}
	set(upstream, "headers", nonEmpty(headers))
}

package openapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

func (d *document) securitySchemes() *node.Node {
	return cmp.Or(d.root.Get("securityDefinitions"), d.root.Get("components").Get("securitySchemes"))
}

// tokenURL gives the address of a scheme's client credentials flow, or "". A relative one starts from the upstream's url.
func (d *document) tokenURL(scheme *node.Node) string {
	written := text(scheme.Get("flows").Get("clientCredentials").Get("tokenUrl"))
	if text(scheme.Get("flow")) == "application" {
		written = text(scheme.Get("tokenUrl"))
	}
	if relative, err := url.Parse(written); err == nil && written != "" && !relative.IsAbs() {
		base := *d.address
		// The document's server may end in a slash, which decides where "token" leads and which the url has lost.
		if servers := items(d.root.Get("servers")); len(servers) > 0 && strings.HasSuffix(text(servers[0].Get("url")), "/") {
			base = *base.JoinPath("/")
		}
		return base.ResolveReference(relative).String()
	}
	return written
}

// unsupportedScheme reports whether an import can't write the credentials of a scheme, and warns if so.
func (d *document) unsupportedScheme(name string, scheme *node.Node) bool {
	kind := text(scheme.Get("type"))
	if how := strings.ToLower(text(scheme.Get("scheme"))); kind == "http" && how != "" && how != "basic" && how != "bearer" {
		kind = how
	} else if kind != "mutualTLS" {
		return false
	}
	d.problems.Warnf(scheme.Pos, "give the upstream its credentials by hand, or call the service through a gateway that has them",
		"the security scheme %q uses %s, which can't be imported, so requests go without it", name, kind)
	return true
}

// isAPIKey reports whether a parameter only repeats an API key of the operation's security, which is the operator's to give.
func (r *request) isAPIKey(p *node.Node) bool {
	key := parameterKeyOf(p)
	for _, alternative := range items(cmp.Or(r.op.node.Get("security"), r.root.Get("security"))) {
		if slices.ContainsFunc(alternative.Fields, func(wanted node.Field) bool {
			scheme := r.securitySchemes().Get(wanted.Key)
			scheme = cmp.Or(r.referent(scheme), scheme)
			return text(scheme.Get("type")) == "apiKey" && parameterKeyOf(scheme) == key
		}) {
			return true
		}
	}
	return false
}

// warnOfMissingKey warns, once for each key, that a tool needs an API key which neither the upstream nor a caller gives.
func (r *request) warnOfMissingKey(p *node.Node) {
	if key := parameterKeyOf(p); isTrue(p.Get("required")) && !r.onlyCalledBySteps && !r.missingKeys[key] {
		r.missingKeys[key] = true
		r.problems.Warnf(p.Pos, "set it in the upstream's headers, or in the query of its url",
			"the %s parameter %q is an API key, so callers are not asked for it, and the upstream does not send it", key.in, text(p.Get("name")))
	}
}

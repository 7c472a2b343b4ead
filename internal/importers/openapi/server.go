package openapi

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
)

var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// server gives the document's first address. It may have no host, and its path has no slash at the end.
func (d *document) server() *url.URL {
	if servers := items(d.root.Get("servers")); len(servers) > 0 {
		return serverURL(servers[0])
	}
	address := &url.URL{Scheme: "https", Host: text(d.root.Get("host")), Path: basePath(text(d.root.Get("basePath")))}
	if schemes := texts(d.root.Get("schemes")); slices.Contains(schemes, "http") && !slices.Contains(schemes, "https") {
		address.Scheme = "http"
	}
	return address
}

func serverURL(server *node.Node) *url.URL {
	parsed, err := url.Parse(placeholder.ReplaceAllStringFunc(text(server.Get("url")), func(name string) string {
		return text(server.Get("variables").Get(name[1 : len(name)-1]).Get("default"))
	}))
	if err != nil {
		parsed = &url.URL{}
	}
	return &url.URL{Scheme: cmp.Or(parsed.Scheme, "https"), Host: parsed.Host, Path: basePath(parsed.Path)}
}

func basePath(path string) string {
	return strings.TrimSuffix("/"+strings.Trim(strings.TrimPrefix(path, "."), "/"), "/")
}

// basePathOverride gives the step's base_path for an operation with servers of its own, or nil if the upstream's url serves.
func (r *request) basePathOverride() *node.Node {
	servers := cmp.Or(nonEmpty(r.op.node.Get("servers")), nonEmpty(r.op.item.Get("servers")))
	if len(items(servers)) == 0 {
		return nil
	}
	common, base := r.server(), basePath(r.address.Path)
	// The url may lead through a gateway, which puts a path of its own before the document's.
	gateway, mapped := strings.CutSuffix(base, common.Path)
	var found *node.Node
	for _, server := range servers.Items {
		own := serverURL(server)
		switch sibling := own.Host == "" || own.Host == common.Host; {
		case sibling && own.Path == common.Path, own.Host == r.address.Host && own.Path == base:
			return nil
		case sibling && mapped:
			found = cmp.Or(found, str(importers.Literal(cmp.Or(gateway+own.Path, "/"))))
		case own.Host == r.address.Host:
			found = cmp.Or(found, str(importers.Literal(cmp.Or(own.Path, "/"))))
		}
	}
	if found == nil {
		r.problems.Warnf(servers.Pos, "exclude it here, and give it an upstream with that url",
			"%q has a server of its own, %q, but is sent to the upstream's url", r.op.Name, text(servers.Items[0].Get("url")))
	}
	return found
}

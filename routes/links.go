package routes

import (
	"bytes"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/template"
)

const (
	// linkTTL is how long the proxy remembers which upstream gave a link, and maxLinks how many of one result it remembers.
	linkTTL  = 24 * time.Hour
	maxLinks = 256
	// concurrentLinkWrites is how many are stored at once, since each may be a round trip to Redis.
	concurrentLinkWrites = 8
)

func linkKey(owner Owner, address string) store.Key {
	return store.Key{Group: "links", Name: template.Digest([]byte(owner.Caller), []byte(owner.Session), []byte(address)), Owner: owner.Caller}
}

// noteLinks remembers that the unlisted URIs in a tool's or prompt's result came from its route's upstream.
// Only a table in which several upstreams expose resources needs to know.
func (t *Table) noteLinks(ctx context.Context, route *Route, req *Request, fields protocol.Object) {
	if len(t.resources.upstreams) < 2 || route == nil || len(route.body.Backends) != 1 {
		return
	}
	addresses := linksIn(fields)
	if len(addresses) == 0 {
		return
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentLinkWrites)
	for _, address := range addresses[:min(len(addresses), maxLinks)] {
		if ctx.Err() != nil || t.index.find(protocol.Resource, address) != nil {
			continue
		}
		writes.Go(func() error {
			return t.env.Spaces.Cache.Set(ctx, linkKey(req.Owner(), address), []byte(route.body.Backends[0].Name), linkTTL)
		})
	}
	if err := writes.Wait(); err != nil {
		t.env.Logger.Warn("can't remember which upstream gave a link", zap.Error(err))
	}
}

// linksIn gives the URIs of a result's resource links and embedded resources.
func linksIn(fields protocol.Object) (addresses []string) {
	if !bytes.Contains(fields.Get("content"), []byte(`"uri"`)) && fields.Get("messages") == nil {
		return nil
	}
	for _, raw := range slices.Concat(fields.List("content"), fields.List("messages")) {
		block, _ := protocol.ParseObject(raw)
		if block.Get("role") != nil {
			block = block.Object("content")
		}
		if block.Text("type") == "resource" {
			block = block.Object("resource")
		}
		if address := block.Text("uri"); address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// readers gives the routes to try for a URI, in order, given the one that t.resource found, which may be nil. There are
// several only for an unlisted URI that no upstream has linked to, and whose scheme several upstreams have.
func (t *Table) readers(ctx context.Context, req *Request, address string, found *Route) (routes []*Route) {
	if len(t.resources.upstreams) < 2 || found != nil && found.Name != found.ExposedBy+":*" {
		return nil
	}
	linker, _ := t.env.Spaces.Cache.Get(ctx, linkKey(req.Owner(), address)) // without it, the scheme has to do
	for _, p := range t.resources.upstreams {
		linked := p.Name == string(linker)
		if !linked && (found == nil || !p.schemes[scheme(address)]) {
			continue
		}
		route := t.exposedResource(address, []*resourcePatterns{p})
		switch {
		case linked:
			return []*Route{route} // nil if its upstream withholds it
		case route != nil:
			routes = append(routes, route)
		}
	}
	return routes
}

// unknownThere reports whether an error says that an upstream does not have what a request names, or not for this caller.
func unknownThere(problem *protocol.Error) bool {
	return problem != nil && slices.Contains([]int{protocol.CodeResourceNotFound, protocol.CodeInvalidParams, protocol.CodeForbidden}, problem.Code)
}

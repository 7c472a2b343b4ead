package routes

import (
	"context"
	"maps"

	lru "github.com/hashicorp/golang-lru/v2"

	"mcpproxy/internal/flight"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/catalogs"
	"mcpproxy/routes/engine"
)

// maxClientTables bounds the tables that are made from clients' own catalogues.
const maxClientTables = 128

// clientTables has the tables of the clients whom an MCP upstream shows other lists than the shared ones. It belongs to
// the shared table, so a reload or a change of a shared catalogue empties it.
type clientTables struct {
	shared   *Table
	deps     Deps
	catalogs *catalogs.Set
	// tables are kept by the content of their catalogues, so that clients who are shown the same share one.
	tables  *lru.Cache[string, *Table]
	binding flight.Group[string, *Table]
}

// newClientTables gives nil for a table that shows no MCP upstream's catalogue.
func newClientTables(shared *Table, deps Deps) *clientTables {
	forwarded := map[string]bool{}
	for _, route := range shared.Routes {
		if to := route.forwardsTo(); to != nil && to.Kind != protocol.Method && to.Kind != protocol.Notification {
			forwarded[to.Upstream] = true
		}
	}
	var sources []catalogs.Source
	for _, b := range shared.backends.All {
		source := catalogs.Source{Backend: b, Lister: deps.Upstreams.Listers[b.Name], Shared: shared.catalogs[b.Name]}
		switch e := shared.exposure(b.Name); {
		case source.Lister == nil:
		case forwarded[b.Name]:
			sources = append(sources, source)
		case e != nil:
			source.Guard = e.guard
			sources = append(sources, source)
		}
	}
	if sources == nil {
		return nil
	}
	tables, _ := lru.New[string, *Table](maxClientTables) // it fails only for a size of zero
	return &clientTables{shared: shared, deps: deps, catalogs: catalogs.New(shared.env, sources), tables: tables}
}

// For gives the table that serves the client of a request. That is t itself, unless an upstream shows this client other
// lists than the shared ones. It asks upstreams only for a list, a handshake, or a name that it can't serve otherwise.
func (t *Table) For(ctx context.Context, req *Request) *Table {
	if t.byClient == nil {
		return t
	}
	client := t.byClient.catalogs.Of(ctx, req)
	table := t.byClient.of(ctx, client)
	if client.Refresh(ctx, table.needOf(req, client)) {
		return t.byClient.of(ctx, client)
	}
	return table
}

// needOf gives the list that a request needs its client's own copy of.
func (t *Table) needOf(req *Request, client catalogs.Client) catalogs.Need {
	switch req.Method {
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		if req.Params.Text("cursor") != "" {
			return catalogs.Need{Method: req.Method, MaxAge: engine.Forever, Complete: true}
		}
		return catalogs.Need{Method: req.Method, Complete: true}
	case protocol.MethodInitialize, protocol.MethodDiscover:
		return catalogs.Need{Method: protocol.MethodListTools, MaxAge: engine.Forever, Complete: true} // for the instructions
	case protocol.MethodComplete:
		return catalogs.Need{Method: protocol.MethodListTools, MaxAge: engine.Forever}
	case methodReadDirectory:
		return catalogs.Need{Method: protocol.MethodListResources, MaxAge: engine.Forever}
	case protocol.MethodCallTool:
		// An app's unprefixed name does not count as known, since the client's own list may have a tool of that name.
		return t.needOfRoute(protocol.MethodListTools, t.index.find(protocol.Tool, req.Params.Text("name")))
	case protocol.MethodGetPrompt:
		return t.needOfRoute(protocol.MethodListPrompts, t.index.find(protocol.Prompt, req.Params.Text("name")))
	case protocol.MethodReadResource, protocol.MethodSubscribe:
		// A URI is served by pattern, listed or not, so one read of the list is enough.
		if client.Unread() {
			route, _ := t.resource(req.Params.Text("uri"))
			return t.needOfRoute(protocol.MethodListResources, route)
		}
	}
	return catalogs.Need{}
}

// needOfRoute is needOf for a request that names a route of this list, or with nil one that is not known.
func (t *Table) needOfRoute(list string, route *Route) catalogs.Need {
	switch {
	case route == nil, route.helper != nil && t.search != nil:
		return catalogs.Need{Method: list, MaxAge: catalogs.MinRereadInterval, Complete: true}
	case route.ExposedBy != "" && (t.rulesAct() || route.Kind == protocol.Resource), route.body.CallsRoutes:
		// Rules go by an entry's annotations, exclude by the listed templates, and a call step may name any route.
		return catalogs.Need{Method: list, MaxAge: engine.Forever}
	}
	return catalogs.Need{}
}

// of gives the table for a client's catalogues as they are known now, and binds it if need be.
func (c *clientTables) of(ctx context.Context, client catalogs.Client) *Table {
	own, id := client.Own()
	if own == nil {
		return c.shared
	}
	if table, bound := c.tables.Get(id); bound {
		return table
	}
	// Binding waits for nothing, so a request that has ended may as well see it through.
	table, _ := c.binding.Do(context.WithoutCancel(ctx), id, func() (*Table, bool, error) {
		all := maps.Clone(c.shared.catalogs)
		maps.Copy(all, own)
		table := c.shared.bind(c.deps, all)
		c.tables.Add(id, table)
		return table, true, nil
	})
	return table
}

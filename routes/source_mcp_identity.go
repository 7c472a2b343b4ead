package routes

import (
	"strings"
	"time"

	"mcpproxy/internal/protocol"
)

// upstreamIdentity is what exposed MCP upstreams say of themselves, for where the config says nothing.
type upstreamIdentity struct {
	instructions          string
	display, experimental protocol.Object
}

// upstreamIdentity leaves out the texts of an upstream that only some callers may see, since every client is sent them.
func (t *Table) upstreamIdentity() (about upstreamIdentity) {
	var instructions []string
	for _, e := range t.exposures {
		catalog := t.catalogs[e.Name]
		if catalog == nil {
			continue
		}
		for _, m := range catalog.Capabilities.Object("experimental") {
			if e.exposesExtension(m.Name) && about.experimental.Get(m.Name) == nil {
				about.experimental = about.experimental.With(m.Name, m.Value)
			}
		}
		if e.guard != nil {
			continue
		}
		if catalog.Instructions != "" {
			instructions = append(instructions, catalog.Instructions)
		}
		if len(t.exposures) == 1 && !t.Config.Server.Has("name") {
			about.display = catalog.Display
		}
	}
	about.instructions = strings.Join(instructions, "\n\n")
	return about
}

func (e *exposedUpstream) exposesExtension(id string) bool {
	return protocol.MatchAny(e.Expose.Extensions, id) && !protocol.MatchAny(e.Expose.Exclude, id)
}

// listTTL gives how long a client may cache a list: the shortest time that the upstreams of its entries allow.
// An entry of the config's own allows none, since a reload may change it.
func (t *Table) listTTL(method string, l *list) (ttl time.Duration) {
	for i, route := range l.routes {
		catalog := t.catalogs[route.ExposedBy]
		if catalog == nil || catalog.TTL[method] == 0 {
			return 0
		}
		if i == 0 || catalog.TTL[method] < ttl {
			ttl = catalog.TTL[method]
		}
	}
	return ttl
}

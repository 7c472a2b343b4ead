// Package catalogs keeps a bounded set of the catalogues that MCP upstreams show to single clients, and reads them
// when a request needs that.
package catalogs

import (
	"bytes"
	"context"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

const (
	// maxCached bounds the catalogues that are kept for single clients.
	maxCached = 1024
	// maxDigests bounds the remembered digests of the catalogues that listers keep.
	maxDigests = 128
)

// Source is an MCP upstream whose catalogue clients are shown.
type Source struct {
	*backend.Backend
	Lister upstream.Lister
	// Guard, unless nil, says for whom its catalogue is read.
	Guard *policy.Guard
	// Shared is the catalogue that all other clients get, or nil if it has never been reached.
	Shared *upstream.Catalog
}

// Set has the catalogues of clients, for as long as the config and the shared catalogues stay the same.
type Set struct {
	env     *engine.Env
	sources []Source
	cached  *lru.Cache[key, *cachedCatalog]
	digests *lru.Cache[*upstream.Catalog, string]
	// warning keeps failed reads to a line of the log a minute.
	warning rate.Sometimes
}

// New makes an empty set.
func New(env *engine.Env, sources []Source) *Set {
	s := &Set{env: env, sources: sources, warning: rate.Sometimes{Interval: time.Minute}}
	s.cached, _ = lru.New[key, *cachedCatalog](maxCached) // it fails only for a size of zero
	s.digests, _ = lru.New[*upstream.Catalog, string](maxDigests)
	return s
}

// key is all that an upstream can tell two clients apart by.
type key struct {
	upstream, credential string
	owner                upstream.Owner
	capabilities         string
}

// Client is the part of a Set that concerns the client of one request.
type Client struct {
	set *Set
	req *engine.Request
	// keys has one for each source that is read as this very client. The others go only by the questions that it takes.
	keys map[*Source]key
}

// Of finds the client of a request.
func (s *Set) Of(ctx context.Context, req *engine.Request) Client {
	c := Client{set: s, req: req}
	owner, extended, capabilities := req.Owner(), declaresExtensions(req.Client), ""
	for i := range s.sources {
		source := &s.sources[i]
		if !extended && !source.Reads.VariesByCaller() && source.Lister.OwnChanges(owner) == 0 {
			continue
		}
		if c.keys == nil {
			c.keys, capabilities = map[*Source]key{}, template.Digest(req.Client.Capabilities)
		}
		c.keys[source] = key{source.Name, source.CredentialKey(ctx, s.env, req), owner, capabilities}
	}
	return c
}

// declaresExtensions leaves out that of tasks, which the proxy serves itself.
func declaresExtensions(client protocol.Client) bool {
	if !bytes.Contains(client.Capabilities, []byte(`"extensions"`)) {
		return false
	}
	declared, _ := protocol.ParseObject(client.Capabilities)
	return len(declared.Object("extensions").Without(protocol.TasksExtension)) > 0
}

// Own gives, by upstream, the client's catalogues that are not the shared ones. It asks no upstream.
// The id is equal for two clients who are shown the same.
func (c Client) Own() (own map[string]*upstream.Catalog, id string) {
	for i := range c.set.sources {
		source := &c.set.sources[i]
		if catalog, digest := c.ownOf(source); digest != "" {
			if own == nil {
				own = map[string]*upstream.Catalog{}
			}
			own[source.Name] = catalog
			id += strconv.Itoa(i) + ":" + digest + " "
		}
	}
	return own, id
}

// ownOf gives an empty digest if the client gets the shared catalogue.
func (c Client) ownOf(source *Source) (_ *upstream.Catalog, digest string) {
	if k, ok := c.keys[source]; ok {
		if known, _ := c.set.cached.Get(k); known != nil && known.catalog != nil {
			return known.catalog, known.digest
		}
	}
	if catalog := source.Lister.CatalogFor(c.req.Client); catalog != nil {
		return catalog, c.set.digest(catalog)
	}
	return nil, ""
}

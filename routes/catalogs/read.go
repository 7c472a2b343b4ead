package catalogs

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

const (
	// readTimeout is how long a request waits for a catalogue.
	readTimeout = 5 * time.Second
	// MinRereadInterval is how long an unknown name, or a failed read, is no reason to read a catalogue again.
	MinRereadInterval = time.Second
	// silencePause is how long an upstream that did not answer in time is left alone.
	silencePause = 15 * time.Second
)

// Need is what a request needs of its client's catalogues. The zero value is nothing.
type Need struct {
	// Method names the list, and MaxAge is how old it may be. An announced change makes it too old at once.
	Method string
	MaxAge time.Duration
	// Complete means that the request depends on which entries there are, so that even the questions that its client takes count.
	Complete bool
}

// cachedCatalog is the outcome of reading an upstream's catalogue for one client. It is never changed.
type cachedCatalog struct {
	// catalog is nil if no read has succeeded. digest is empty if it is that or the shared one.
	catalog *upstream.Catalog
	digest  string
	at      time.Time
	// failed is about the latest read, and silent means that it timed out.
	failed, silent bool
	// changes is the lister's OwnChanges before that read.
	changes int64
}

// serves reports whether r, which may be nil, is recent enough.
func (r *cachedCatalog) serves(maxAge time.Duration, changes int64) bool {
	if r == nil || changes != r.changes {
		return false
	}
	if r.catalog == nil {
		maxAge = min(maxAge, MinRereadInterval)
	}
	if r.silent {
		maxAge = max(maxAge, silencePause)
	}
	return time.Since(r.at) < maxAge
}

// Unread reports whether one of the client's own catalogues has yet to be read, or has changed since.
func (c Client) Unread() bool {
	for source, k := range c.keys {
		if known, _ := c.set.cached.Get(k); !known.serves(engine.Forever, source.Lister.OwnChanges(k.owner)) {
			return true
		}
	}
	return false
}

// Incomplete reports whether the client may lack entries, because an upstream has not answered when asked for its lists.
func (c Client) Incomplete() bool {
	for i := range c.set.sources {
		source := &c.set.sources[i]
		known, _ := c.set.cached.Get(c.keys[source])
		if known == nil && source.Shared == nil || known != nil && known.failed {
			return true
		}
	}
	return false
}

// Refresh reads the catalogues that are too old for a need. It reports false if Own is sure to give the same as before.
func (c Client) Refresh(ctx context.Context, need Need) bool {
	if need.Method == "" || !need.Complete && !c.Unread() {
		return false
	}
	c.readAll(ctx, need)
	return true
}

func (c Client) readAll(ctx context.Context, need Need) {
	var all sync.WaitGroup
	for i := range c.set.sources {
		source := &c.set.sources[i]
		switch k, own := c.keys[source]; {
		case !own && !need.Complete, !source.Guard.Allows(ctx, c.set.env, c.req):
		case own:
			all.Go(func() { c.read(ctx, source, k, need) })
		default:
			all.Go(func() { source.Lister.AwaitCatalogFor(ctx, c.req.Client, readTimeout) })
		}
	}
	all.Wait()
}

// read reads a catalogue as the client, unless it is recent enough. After a failure the last one stays.
func (c Client) read(ctx context.Context, source *Source, k key, need Need) {
	s := c.set
	known, _ := s.cached.Get(k)
	changes := source.Lister.OwnChanges(k.owner)
	if known.serves(need.MaxAge, changes) {
		return
	}
	next := *cmp.Or(known, &cachedCatalog{})
	last := next.catalog
	if changes != next.changes {
		last = nil // any of its lists may have changed
	}
	bounded, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	catalog, err := source.ReadCatalog(bounded, s.env, c.req, need.Method, last)
	if ctx.Err() != nil {
		return
	}
	next.at, next.changes = time.Now(), changes
	next.failed, next.silent = err != nil, err != nil && bounded.Err() != nil
	switch {
	case err != nil:
		s.warning.Do(func() {
			s.env.Logger.Warn("can't read the upstream's catalogue for a client, who gets its last one or the shared one", zap.String("upstream", source.Name), zap.Error(err))
		})
	case catalog == source.Shared:
		next.catalog, next.digest = catalog, ""
	case catalog != next.catalog:
		next.catalog, next.digest = catalog, digestOf(catalog)
	}
	s.cached.Add(k, &next)
}

package mcp

import (
	"context"
	"reflect"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// ReadCatalog implements upstream.Lister. It uses the session that would carry the client's calls.
func (c *Client) ReadCatalog(ctx context.Context, call *upstream.Call, last *upstream.Catalog) (*upstream.Catalog, error) {
	for first := true; ; first = false {
		s, err := c.connector.acquire(ctx, call)
		if err != nil {
			return nil, err
		}
		if call.Identity != nil && !s.stateless {
			s.header.Store(new(call.Header))
		}
		fresh, err := c.catalog.readAs(ctx, s, call, last)
		gone := err != nil && ctx.Err() == nil && !s.revision.Modern() && !s.alive(ctx)
		if gone {
			c.sessions.drop(s)
		}
		s.release()
		if !gone || !first {
			return fresh, err
		}
	}
}

// readAs is ReadCatalog on one session. It gives last, or the shared catalogue, in place of an equal one.
func (cat *catalog) readAs(ctx context.Context, s *session, as *upstream.Call, last *upstream.Catalog) (*upstream.Catalog, error) {
	var fresh upstream.Catalog
	if last != nil {
		fresh = *last
	} else {
		about, err := s.about(ctx, as)
		if err != nil {
			return nil, err
		}
		fresh = *describe(about, s.revision)
	}
	for _, l := range listings() {
		if !l.declaredIn(fresh.Capabilities) || last != nil && l.method != as.Method {
			continue
		}
		err := cat.read(ctx, s, as, l, &fresh)
		if code, answered := codeOf(err); err != nil && code != protocol.CodeMethodNotFound && (!answered || l.method == protocol.MethodListTools) {
			return nil, err
		}
	}
	for _, known := range []*upstream.Catalog{last, cat.current.Load()} {
		if reflect.DeepEqual(known, &fresh) {
			return known, nil
		}
	}
	return &fresh, nil
}

// about gives what the server says of itself to a client: the result of the handshake, or of server/discover.
func (s *session) about(ctx context.Context, as *upstream.Call) (*upstream.Result, error) {
	if !s.revision.Modern() {
		return s.initialized, nil
	}
	return s.prepare(&upstream.Call{Method: protocol.MethodDiscover, Header: as.Header, Client: as.Client}, true).run(ctx)
}

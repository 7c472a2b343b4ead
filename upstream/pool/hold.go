package pool

import (
	"context"
	"errors"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/rest"
)

// hold is the upstream.Hold of one config.
type hold struct {
	pool *Pool
	// These do not change once Acquire has returned. Tried has a channel for each of watched.
	entries map[string]*entry
	watched []*entry
	tried   []<-chan struct{}
	// released is guarded by pool.mu.
	released bool
}

// Acquire gives a service for each spec, the running one if its name and connection settings are unchanged.
// It does not wait for the network.
func (p *Pool) Acquire(specs []upstream.Spec) (*upstream.Set, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries == nil {
		return nil, errors.New("the upstream pool is closed")
	}
	h := &hold{pool: p, entries: map[string]*entry{}}
	set := &upstream.Set{HTTP: map[string]upstream.HTTPService{}, MCP: map[string]upstream.MCPService{}, Hold: h}
	for _, spec := range specs {
		e, err := p.entry(&spec)
		if err != nil {
			h.release()
			return nil, err
		}
		e.holds++
		h.entries[spec.Name] = e
		switch service := e.service.(type) {
		case *rest.Service:
			set.HTTP[spec.Name] = service
		case *mcp.Client:
			set.MCP[spec.Name] = service
		}
	}
	// The set is whole before a watcher can log in through it.
	for _, spec := range specs {
		e := h.entries[spec.Name]
		client, ok := e.service.(*mcp.Client)
		if ok {
			client.Configure(&spec, set)
		}
		if ok && spec.WantCatalog {
			e.watchers++
			if e.watchers == 1 {
				e.catalogTried, e.stopWatching = client.Watch()
			}
			h.watched, h.tried = append(h.watched, e), append(h.tried, e.catalogTried)
		}
	}
	return set, nil
}

func (h *hold) AwaitCatalogs(ctx context.Context) { wait.All(ctx, h.tried) }

func (h *hold) Health(name string) upstream.Health {
	if e := h.entries[name]; e != nil {
		return e.Health()
	}
	return upstream.Health{State: upstream.Unused}
}

func (h *hold) Release() {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	if !h.released {
		h.release()
	}
}

func (h *hold) release() {
	h.released = true
	for _, e := range h.watched {
		e.watchers--
		if e.watchers == 0 {
			e.stopWatching()
		}
	}
	for _, e := range h.entries {
		e.holds--
		if e.holds == 0 && h.pool.entries != nil {
			delete(h.pool.entries, e.key)
			h.pool.closing.Go(e.Close)
		}
	}
}

// Package pool keeps the services of upstreams running across reloads, for as long as some config holds them.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/process"
	"mcpproxy/upstream/rest"
)

// Options configures a Pool, which has a default for each field.
type Options = mcp.Options

// Pool owns the services, so that they outlive the config that first named them.
type Pool struct {
	opts    Options
	closing sync.WaitGroup

	// mu guards the map, which is nil once the pool is closed, and all of its entries.
	mu      sync.Mutex
	entries map[string]*entry
}

// entry is a service, with how many configs hold it and how many of those want its catalogue.
type entry struct {
	// service is a *rest.Endpoint or an *mcp.Client.
	service interface {
		Health() upstream.Health
		Close()
	}
	key             string
	holds, watchers int
	// These are from mcp.Client.Watch, while watchers is above zero.
	catalogTried <-chan struct{}
	stopWatching func()
}

// keyOf spells all that a service is built from. Specs with equal keys share a service.
func keyOf(spec *upstream.Spec) string {
	c := spec.Config
	key := fmt.Sprintf("%q %q %q %q %q", spec.Name, c.Type, c.URL, c.Protocol, spec.Header)
	key += fmt.Sprintf(" %s %d %d %t", process.Key(c), spec.ResponseLimit(), c.Processes, c.Shared)
	if c.Type != "mcp" { // a running MCP client takes new ones
		key += fmt.Sprintf(" %d %d", c.Timeout, c.Retries)
	}
	if c.TLS != nil { // by content, so that a changed file makes another service
		key += fmt.Sprintf(" %q %q %q %t", c.TLS.CA.Data, c.TLS.Cert.Data, c.TLS.Key.Data, spec.TokenEndpoint)
	}
	return key
}

// New makes an empty pool.
func New(opts Options) *Pool {
	opts.Logger, opts.Version = cmp.Or(opts.Logger, zap.NewNop()), cmp.Or(opts.Version, "dev")
	if opts.OnNotice == nil {
		opts.OnNotice = func(string, upstream.Notice) {}
	}
	if opts.OnCatalog == nil {
		opts.OnCatalog = func() {}
	}
	return &Pool{opts: opts, entries: map[string]*entry{}}
}

// Acquire gives a service for each spec, the running one if its name and connection settings are unchanged.
// It does not wait for the network.
func (p *Pool) Acquire(specs []upstream.Spec) (*upstream.Set, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries == nil {
		return nil, errors.New("the upstream pool is closed")
	}
	set := &upstream.Set{Listers: map[string]upstream.Lister{}, HTTP: map[string]upstream.HTTPService{}, MCP: map[string]upstream.MCPService{}, HealthOf: map[string]func() upstream.Health{}}
	var held, watched []*entry
	for _, spec := range specs {
		e, err := p.entry(&spec)
		if err != nil {
			p.release(held, nil)
			return nil, err
		}
		e.holds++
		held, set.HealthOf[spec.Name] = append(held, e), e.service.Health
		switch service := e.service.(type) {
		case *rest.Endpoint:
			set.HTTP[spec.Name] = service
		case *mcp.Client:
			set.MCP[spec.Name], set.Listers[spec.Name] = service, service
		}
	}
	var tried []<-chan struct{}
	set.AwaitCatalogs = func(ctx context.Context) { wait.All(ctx, tried) }
	set.Release = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.release(held, watched)
	})
	// The set is whole before a watcher can log in through it.
	for i, e := range held {
		client, ok := e.service.(*mcp.Client)
		if ok {
			client.Configure(&specs[i], set)
		}
		if ok && specs[i].WantCatalog {
			e.watchers++
			if e.watchers == 1 {
				e.catalogTried, e.stopWatching = client.Watch()
			}
			watched, tried = append(watched, e), append(tried, e.catalogTried)
		}
	}
	return set, nil
}

// release undoes one Acquire. The caller holds the lock.
func (p *Pool) release(held, watched []*entry) {
	for _, e := range watched {
		e.watchers--
		if e.watchers == 0 {
			e.stopWatching()
		}
	}
	for _, e := range held {
		e.holds--
		if e.holds == 0 && p.entries != nil {
			delete(p.entries, e.key)
			p.closing.Go(e.service.Close)
		}
	}
}

// entry gives the running service for a spec, or else a new one.
func (p *Pool) entry(spec *upstream.Spec) (e *entry, err error) {
	key := keyOf(spec)
	if e = p.entries[key]; e != nil {
		return e, nil
	}
	e = &entry{key: key}
	switch {
	case spec.Config.Type == "mcp" || spec.Config.Command != "":
		e.service, err = mcp.New(spec, p.opts, nil)
	case spec.Config.Type == "http":
		e.service, err = rest.NewEndpoint(spec, p.opts.Version, nil)
	default:
		err = fmt.Errorf("type %q is neither http nor mcp", spec.Config.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("upstream %q: %w", spec.Name, err)
	}
	p.entries[key] = e
	return e, nil
}

// EndSession ends the upstream sessions and processes of an anonymous client's session.
func (p *Pool) EndSession(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		if client, ok := e.service.(*mcp.Client); ok && id != "" {
			client.EndSessions(upstream.Owner{Session: id})
		}
	}
}

// Close ends every service, held or not, and waits until their sessions are ended.
func (p *Pool) Close() {
	p.mu.Lock()
	for _, e := range p.entries {
		p.closing.Go(e.service.Close)
	}
	p.entries = nil
	p.mu.Unlock()
	p.closing.Wait()
}

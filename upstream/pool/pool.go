// Package pool keeps the services of upstreams running across reloads, for as long as some config holds them.
package pool

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/upstream"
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
	entries map[serviceKey]*entry
}

// service is a *rest.Service or an *mcp.Client.
type service interface {
	Health() upstream.Health
	Close()
}

// entry is a service, with how many configs hold it and how many of those want its catalogue.
type entry struct {
	service
	key             serviceKey
	holds, watchers int
	// These are from mcp.Client.Watch, while watchers is above zero.
	catalogTried <-chan struct{}
	stopWatching func()
}

// serviceKey is all that a service is built from. Specs with equal keys share a service.
type serviceKey struct {
	name, kind, url, protocol, header, tls, command string
	timeout                                         time.Duration
	maxResponse                                     int64
	retries, processes                              int
	shared                                          bool
}

func keyOf(spec *upstream.Spec) serviceKey {
	c := spec.Config
	key := serviceKey{
		name: spec.Name, kind: c.Type, url: c.URL, protocol: c.Protocol, header: fmt.Sprintf("%q", spec.Header),
		command: process.Key(c), maxResponse: spec.ResponseLimit(), processes: c.Processes, shared: c.Shared,
	}
	if c.Type != "mcp" { // a running MCP client takes new ones
		key.timeout, key.retries = c.Timeout, c.Retries
	}
	if c.TLS != nil { // by content, so that a changed file makes another service
		key.tls = fmt.Sprintf("%q %q %q %t", c.TLS.CA.Data, c.TLS.Cert.Data, c.TLS.Key.Data, spec.TokenEndpoint)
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
	return &Pool{opts: opts, entries: map[serviceKey]*entry{}}
}

// entry gives the running service for a spec, or else a new one.
func (p *Pool) entry(spec *upstream.Spec) (e *entry, err error) {
	key := keyOf(spec)
	if e = p.entries[key]; e != nil {
		return e, nil
	}
	e = &entry{key: key}
	switch {
	case key.kind == "mcp" || spec.Config.Command != "":
		e.service, err = mcp.New(spec, p.opts)
	case key.kind == "http":
		e.service, err = rest.NewService(spec, p.opts.Version)
	default:
		err = fmt.Errorf("type %q is neither http nor mcp", key.kind)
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
		p.closing.Go(e.Close)
	}
	p.entries = nil
	p.mu.Unlock()
	p.closing.Wait()
}

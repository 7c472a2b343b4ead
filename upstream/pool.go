package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"
)

// Options configures a Pool. The zero value works.
type Options struct {
	// Logger may be nil.
	Logger *zap.Logger
	// Version is the proxy's own, for clientInfo and User-Agent.
	Version string
	// OnCatalog, unless nil, is called when some catalogue has changed. It must not block.
	OnCatalog func()
	// OnNotice, unless nil, hears that a followed resource was updated, or that a server announced a change
	// which its list does not show. It must not block.
	OnNotice func(upstream string, n Notice)
}

// Notice is a server's word that a list has changed, or the resource at URI.
type Notice struct {
	Method, URI string
	// Concerns tells whom it is for. Nil means everyone.
	Concerns func(Owner) bool
}

// Pool owns the services, so that they outlive the config that first named them.
type Pool struct {
	opts    Options
	closing sync.WaitGroup

	// mu guards the map, which is nil once the pool is closed, and the counts and watchers of its entries.
	mu      sync.Mutex
	entries map[settings]*entry
}

// entry is a service, either HTTP or MCP, and how many Sets hold it.
type entry struct {
	key  settings
	http *httpService
	mcp  *mcpClient
	refs int
	// watcher runs while catalogRefs is above zero.
	watcher     *watcher
	catalogRefs int
}

// NewPool makes an empty pool.
func NewPool(opts Options) *Pool {
	if opts.Logger == nil {
		opts.Logger = zap.NewNop()
	}
	if opts.Version == "" {
		opts.Version = "dev"
	}
	if opts.OnNotice == nil {
		opts.OnNotice = func(string, Notice) {}
	}
	if opts.OnCatalog == nil {
		opts.OnCatalog = func() {}
	}
	return &Pool{opts: opts, entries: map[settings]*entry{}}
}

// Set is the services of one config, by name.
type Set struct {
	HTTP map[string]HTTPService
	MCP  map[string]MCPService

	// origin is the set that Observed made this one from, or nil.
	origin *Set
	pool   *Pool
	// held and watched are guarded by pool.mu.
	held, watched []*entry
	tried         []<-chan struct{}
}

// Acquire gives a service for each spec, the running one if its name and connection settings are unchanged.
// It does not wait for the network.
func (p *Pool) Acquire(specs []Spec) (*Set, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries == nil {
		return nil, errors.New("the upstream pool is closed")
	}
	set := &Set{HTTP: map[string]HTTPService{}, MCP: map[string]MCPService{}, pool: p}
	for i := range specs {
		e, err := p.entry(&specs[i])
		if err != nil {
			set.release()
			return nil, fmt.Errorf("upstream %q: %w", specs[i].Name, err)
		}
		e.refs++
		set.held = append(set.held, e)
	}
	for _, e := range set.held {
		if e.http != nil {
			set.HTTP[e.key.name] = e.http
		} else {
			set.MCP[e.key.name] = e.mcp
		}
	}
	// The set is whole before a watcher can log in through it.
	for i, e := range set.held {
		if e.mcp == nil {
			continue
		}
		var credentials *Credentials
		if specs[i].Credentials != nil {
			credentials = new(specs[i].Credentials(set))
		}
		e.mcp.credentials.Store(credentials)
		e.mcp.patience.Store(&patience{specs[i].Config.Timeout, specs[i].Config.Retries})
		if specs[i].WantCatalog {
			e.catalogRefs++
			if e.catalogRefs == 1 {
				e.watcher = e.mcp.watch(p.opts.OnCatalog)
			}
			set.watched, set.tried = append(set.watched, e), append(set.tried, e.watcher.tried)
		}
	}
	return set, nil
}

func (p *Pool) entry(spec *Spec) (*entry, error) {
	key := spec.settings()
	if e := p.entries[key]; e != nil {
		return e, nil
	}
	if spec.Config.Command != "" {
		p.entries[key] = &entry{key: key, mcp: newMCPClient(newChildren(newProgram(spec.Config)), key, nil, p.opts)}
		return p.entries[key], nil
	}
	end, err := newEndpoint(key, p.opts.Version)
	if err != nil {
		return nil, err
	}
	e := &entry{key: key}
	switch key.kind {
	case "http":
		e.http = &httpService{endpoint: end, timeout: key.timeout, retries: key.retries}
	case "mcp":
		e.mcp = newMCPClient(&streamable{endpoint: end}, key, spec.Header.Clone(), p.opts)
	default:
		return nil, fmt.Errorf("type %q is neither http nor mcp", key.kind)
	}
	p.entries[key] = e
	return e, nil
}

func (e *entry) close() {
	if e.http != nil {
		e.http.close()
	} else {
		e.mcp.close()
	}
}

// EndSession ends the upstream sessions and processes of an anonymous client's session.
func (p *Pool) EndSession(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		if e.mcp != nil && id != "" {
			e.mcp.sessions.dropAll(Owner{Session: id})
		}
	}
}

// Close ends every service, held or not, and waits until their sessions are ended.
func (p *Pool) Close() {
	p.mu.Lock()
	for _, e := range p.entries {
		p.closing.Go(e.close)
	}
	p.entries = nil
	p.mu.Unlock()
	p.closing.Wait()
}

// Release lets go of the services. Those that no other Set holds close in the background. A second call does nothing.
func (s *Set) Release() {
	if s.pool == nil {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.release()
}

func (s *Set) release() {
	for _, e := range s.watched {
		e.catalogRefs--
		if e.catalogRefs == 0 {
			e.watcher.stop()
		}
	}
	for _, e := range s.held {
		e.refs--
		if e.refs == 0 && s.pool.entries != nil {
			delete(s.pool.entries, e.key)
			s.pool.closing.Go(e.close)
		}
	}
	s.held, s.watched = nil, nil
}

// AwaitCatalogs returns when each wanted catalogue has been tried once, with or without success, or when ctx ends.
func (s *Set) AwaitCatalogs(ctx context.Context) {
	for _, tried := range s.tried {
		select {
		case <-tried:
		case <-ctx.Done():
			return
		}
	}
}

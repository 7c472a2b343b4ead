package server

import (
	"cmp"
	"sync"
	"sync/atomic"

	"mcpproxy/config"
	"mcpproxy/internal/auth"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
)

// settings is what the server itself takes from a config. A reload replaces it whole.
type settings struct {
	config   *config.Config
	limits   config.Limits
	site     siteRules
	sessions store.Space
	// auth is nil if anyone may call, and oidc if no tokens are accepted.
	auth *auth.Authenticator
	oidc *config.OIDC
	// replaced is closed when other settings take their place.
	replaced chan struct{}
}

// liveConfig is the table being served and the settings of the same config. Either may be read alone without the lock.
type liveConfig struct {
	mu      sync.RWMutex // makes the two change as one, for acquire
	tables  *routes.Current
	current atomic.Pointer[settings]
}

func (l *liveConfig) settings() *settings { return l.current.Load() }

// acquire holds the table, which must be released, and gives its settings.
func (l *liveConfig) acquire() (*routes.Lease, *settings) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.tables.Acquire(), l.settings()
}

func (l *liveConfig) swap(table *routes.Table, retire func(), opts *Options) {
	if l.tables.Peek() != nil {
		defer l.tables.Acquire().Release() // so that the old table's upstreams are not closed under the lock
	}
	old := cmp.Or(l.settings(), &settings{replaced: make(chan struct{})})
	next := old
	if cfg := table.Config; cfg != old.config {
		limits := cfg.Server.Limits
		next = &settings{
			config: cfg, limits: limits, site: newSiteRules(&cfg.Server, opts.Listen), auth: auth.New(cfg.Auth, old.auth),
			sessions: opts.Store.Space("sessions", store.Bounds{Keys: limits.Sessions, Bytes: sessionRoom(limits.Sessions)}),
			replaced: make(chan struct{}),
		}
		if cfg.Auth != nil {
			next.oidc = cfg.Auth.OIDC
		}
		defer close(old.replaced)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current.Store(next)
	l.tables.Swap(table, retire)
}

package server

import (
	"cmp"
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

// liveConfig is the table being served and the settings of the same config.
type liveConfig struct {
	tables  *routes.Current
	current atomic.Pointer[settings]
}

func (l *liveConfig) settings() *settings { return l.current.Load() }

// acquire holds the table, which must be released, and gives its settings.
func (l *liveConfig) acquire() (*routes.Lease, *settings) {
	for {
		lease, now := l.tables.Acquire(), l.settings()
		if now.config == lease.Config {
			return lease, now
		}
		lease.Release() // a reload has stored one and not yet the other
	}
}

func (l *liveConfig) swap(table *routes.Table, retire func(), opts *Options) {
	old := cmp.Or(l.settings(), &settings{replaced: make(chan struct{})})
	next := old
	if cfg := table.Config; cfg != old.config {
		limits := cfg.Server.Limits
		next = &settings{
			config: cfg, limits: limits, site: newSiteRules(&cfg.Server, opts.Listen), auth: auth.New(cfg.Auth, old.auth),
			sessions: opts.Store.Space("sessions", sessionBounds(&limits)),
			replaced: make(chan struct{}),
		}
		if cfg.Auth != nil {
			next.oidc = cfg.Auth.OIDC
		}
		defer close(old.replaced)
	}
	l.current.Store(next)
	l.tables.Swap(table, retire)
}

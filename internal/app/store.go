package app

import (
	"errors"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/store"
	"mcpproxy/upstream/rest"
)

// storeChoice is a config's store without its positions, so that two can be compared.
type storeChoice struct {
	memory bool
	// file is empty for the default one.
	file string
	config.RedisAddress
	ca, cert, key string
}

func storeSettings(cfg *config.Config) (s storeChoice) {
	if cfg.Store == nil {
		return s
	}
	if pem := cfg.Store.TLS; pem != nil {
		s.ca, s.cert, s.key = string(pem.CA.Data), string(pem.Cert.Data), string(pem.Key.Data)
	}
	s.memory, s.file, s.RedisAddress = cfg.Store.Memory, string(cfg.Store.File), cfg.Store.Address
	return s
}

// newStore reaches no Redis and opens no file.
func (a *App) newStore() store.Store {
	cfg := a.started.Plan.Config
	s := storeSettings(cfg)
	readsSignIns := a.opts.SignIns != nil && a.started.Plan.SignInUpstreams() != nil
	if s.memory || a.opts.MemoryStore && !readsSignIns {
		return store.NewMemory(time.Now)
	}
	if !cfg.Store.IsRedis() {
		return store.NewSQLite(store.SQLiteOptions{Logger: a.logs.Logger})
	}
	opts := store.RedisOptions{
		Name: cfg.Server.Name, Addrs: s.Hosts, Master: s.Master, Cluster: s.Cluster, DB: s.DB, Logger: a.logs.Logger,
		Username: s.Username, Password: s.Password, SentinelUsername: s.SentinelUsername, SentinelPassword: s.SentinelPassword,
	}
	if s.TLS {
		opts.TLS, _ = rest.TLSConfig([]byte(s.ca), []byte(s.cert), []byte(s.key), false) // the load has checked all three
	}
	if a.opts.Local {
		return localStore{store.NewRedis(opts), store.NewMemory(time.Now)}
	}
	return store.NewRedis(opts)
}

// localStore is for a process with one client of its own. That client's session, and the keys for the questions put
// to it, end with the process, so they are kept in its memory.
type localStore struct {
	store.Store
	own store.Store
}

func (s localStore) Space(name string, bounds store.Bounds) store.Space {
	switch name {
	case "sessions", "keys", "seals":
		return s.own.Space(name, bounds)
	}
	return s.Store.Space(name, bounds)
}

func (s localStore) Close() error { return errors.Join(s.Store.Close(), s.own.Close()) }

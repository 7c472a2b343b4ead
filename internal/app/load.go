// Package app runs a proxy from a config: it loads it, serves it, reloads it and shuts down.
package app

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/configtest"
	"mcpproxy/internal/importers/openapi"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/server"
	"mcpproxy/routes"
)

// Source says where a config comes from.
type Source struct {
	// Files are layers, of which the last wins.
	Files   []string
	Environ []string
	Flags   []config.Override
	// Mocks names the routes that it will be served with mocks of.
	Mocks routes.Mocks
	// StandIns, Unused and ProcessMemory are as in config.Options. With everything mocked, upstreams are unused too.
	StandIns      bool
	Unused        config.Parts
	ProcessMemory int64
}

// DefaultConfig is the file that is read without -c.
const DefaultConfig = "mcpproxy.yaml"

// Loaded is the outcome of reading and compiling a config.
type Loaded struct {
	// Plan is nil if any problem is an error.
	Plan     *routes.Plan
	Sources  *node.Sources
	Problems node.Problems
	// Tests is set whenever Plan is. Load checks them, and Test runs them.
	Tests *configtest.Suite

	credentials mask.Credentials
	// certificate is nil without server.tls.
	certificate *tls.Certificate
}

// Load is the whole load, short of serving. It contacts nothing.
func Load(source Source) *Loaded {
	opts := routes.Language()
	opts.Files, opts.Environ, opts.Flags, opts.StandIns = source.Files, source.Environ, source.Flags, source.StandIns
	opts.Unused, opts.ProcessMemory = source.Unused, source.ProcessMemory
	if source.Mocks.All() {
		opts.Unused |= config.Outbound
	}
	cfg, sources, problems := config.Load(opts)
	loaded := &Loaded{Sources: sources, Problems: problems}
	if cfg == nil {
		return loaded
	}
	loaded.checkStoreName(cfg)
	if pem := cfg.Server.TLS; pem != nil && pem.Cert.Data != nil && pem.Key.Data != nil {
		certificate, err := tls.X509KeyPair(pem.Cert.Data, pem.Key.Data)
		loaded.certificate = &certificate
		if err != nil {
			loaded.Problems.Addf(pem.At("cert"), "server.tls: cert and key are not a PEM pair: %v", err)
		}
	}
	loaded.checkStrength(cfg)
	loaded.Problems = append(loaded.Problems, openapi.Attach(cfg)...)
	plan, more := routes.Compile(cfg)
	loaded.credentials = plan.Credentials()
	loaded.Problems = append(loaded.Problems, more...)
	if !loaded.Problems.HasErrors() {
		loaded.Problems = append(loaded.Problems, plan.CheckMocks(source.Mocks)...)
		loaded.Tests, more = configtest.Compile(plan)
		loaded.Problems = append(loaded.Problems, more...)
	}
	if !loaded.Problems.HasErrors() {
		loaded.Plan = plan
	}
	return loaded
}

// Test runs the config's tests, and refuses it if any fails.
func (l *Loaded) Test(ctx context.Context) {
	if l.Plan == nil {
		return
	}
	for _, outcome := range l.Tests.Run(ctx, configtest.Options{}) {
		if len(outcome.Failures) > 0 {
			l.Plan, l.Problems = nil, append(l.Problems, outcome.Failures...)
		}
	}
}

// Report gives the problems as people read them, or "".
func (l *Loaded) Report() string {
	var masker mask.Masker
	masker.AddCredentials(l.credentials)
	return strings.TrimRight(masker.Text(l.Problems.Render(l.Sources)), "\n")
}

// ConfigError is a config that can't be served. Its text is the report of its problems.
type ConfigError struct{ *Loaded }

func (e ConfigError) Error() string { return e.Report() }

// Err gives a ConfigError if the config can't be served.
func (l *Loaded) Err() error {
	if l.Plan == nil {
		return ConfigError{l}
	}
	return nil
}

// refuse adds an error that was found after compiling.
func (l *Loaded) refuse(at node.Pos, message, hint string) {
	l.Plan, l.Problems = nil, append(l.Problems, node.Problem{Pos: at, Message: message, Hint: hint})
}

// checkStoreName warns of the default server.name, which is all that keeps two deployments apart in one Redis.
func (l *Loaded) checkStoreName(cfg *config.Config) {
	if cfg.Store.IsRedis() && !cfg.Server.Has("name") {
		l.Problems.Warnf(cfg.Store.Pos(), "set server.name, the same on each replica",
			"server.name is not set, so every other unnamed proxy on this Redis shares this one's sessions, state and cache")
	}
}

// CheckExposure refuses a config that would be open to the network at this address without saying so.
func (l *Loaded) CheckExposure(listen string) {
	if cfg := l.Plan.Config; cfg.Auth == nil && !server.Loopback(listen) {
		l.refuse(cfg.Server.At("listen"), "listening on "+listen+" would let anyone on the network call every route",
			`add auth, listen on 127.0.0.1, or say that this is meant with "auth: none" or --no-auth`)
	}
}

// CheckPorts refuses a config whose two listeners would need one address.
func (l *Loaded) CheckPorts() {
	if l.Plan == nil {
		return
	}
	if cfg := l.Plan.Config; cfg.Admin.Listen == cfg.Server.Listen && !strings.HasSuffix(cfg.Admin.Listen, ":0") {
		l.refuse(cfg.Admin.At("listen"), "admin.listen is the same as server.listen", "give the admin listener an address of its own, such as 127.0.0.1:9090")
	}
}

// minCredentialLength is too long to guess.
const minCredentialLength = 16

// checkStrength reports the credentials that are short enough to guess.
func (l *Loaded) checkStrength(cfg *config.Config) {
	l.checkLength(cfg.Server.At("secret_key"), "server.secret_key", cfg.Server.SecretKey, true)
	l.checkAdminToken(cfg, cfg.Admin.Listen)
	if cfg.Auth != nil {
		for _, e := range cfg.Auth.APIKeys {
			l.checkLength(e.Pos, "auth.api_keys."+e.Key, e.Value.Key, true)
		}
	}
}

// checkAdminToken allows a short token only if the admin listener, at this address, is out of the network's reach.
func (l *Loaded) checkAdminToken(cfg *config.Config, listen string) {
	l.checkLength(cfg.Admin.At("token"), "admin.token", cfg.Admin.Token, listen == "" || server.Loopback(listen))
}

func (l *Loaded) checkLength(at node.Pos, name, value string, warning bool) {
	if value == "" || len(value) >= minCredentialLength {
		return
	}
	message, hint := fmt.Sprintf("%s has under %d characters, and so may be guessed", name, minCredentialLength), "make one with: openssl rand -hex 24"
	if warning {
		l.Problems.Warnf(at, hint, "%s", message)
	} else {
		l.refuse(at, message+" from the network", hint)
	}
}

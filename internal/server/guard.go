package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

// guard keeps web pages from reaching the proxy through a visitor's browser, by DNS rebinding or across origins.
type guard struct {
	// hosts and origins are lower-case patterns.
	hosts, origins []string
	loopback       bool
}

func newGuard(cfg *config.Server, listen string) guard {
	g := guard{loopback: Loopback(listen)}
	for _, host := range cfg.AllowedHosts {
		g.hosts = append(g.hosts, strings.ToLower(host))
	}
	for _, origin := range cfg.AllowedOrigins {
		g.origins = append(g.origins, strings.TrimSuffix(strings.ToLower(origin), "/"))
	}
	if public, err := url.Parse(strings.ToLower(cfg.PublicURL)); err == nil && public.Host != "" {
		g.hosts, g.origins = append(g.hosts, public.Hostname()), append(g.origins, public.Scheme+"://"+public.Host)
	}
	if strings.HasPrefix(listen, "unix:") {
		g.hosts = append(g.hosts, "*") // no browser reaches a socket file
	} else if name := hostname(listen); name != "" {
		g.hosts = append(g.hosts, name)
	}
	return g
}

// CheckSite applies the endpoint's Host and Origin rules to a request on another listener. It gives the reason to refuse, or nil.
func CheckSite(cfg *config.Server, listen string, r *http.Request) *protocol.Error {
	g := newGuard(cfg, listen)
	return g.check(r)
}

// Loopback reports whether only this machine can reach a listen address.
func Loopback(listen string) bool {
	return strings.HasPrefix(listen, "unix:") || loopbackName(hostname(listen))
}

func hostname(hostPort string) string {
	if host, _, err := net.SplitHostPort(hostPort); err == nil {
		hostPort = host
	}
	return strings.ToLower(strings.Trim(hostPort, "[]"))
}

func loopbackName(name string) bool {
	if name == "localhost" || name == "127.0.0.1" {
		return true
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback()
}

// check gives the reason to refuse a request, or nil.
func (g *guard) check(r *http.Request) *protocol.Error {
	if !g.allowsHost(r.Host) {
		return protocol.Errorf(protocol.CodeForbidden, "Host %.100q is not allowed; add it to server.allowed_hosts, or set server.public_url", r.Host)
	}
	if origin := r.Header["Origin"]; origin != nil && !g.allowsOrigin(origin[0], r.Host) {
		return protocol.Errorf(protocol.CodeForbidden, "Origin %.100q is not allowed; add it to server.allowed_origins", origin[0])
	}
	return nil
}

func (g *guard) allowsHost(host string) bool {
	name := hostname(host)
	if loopbackName(name) || protocol.MatchAny(g.hosts, name) || protocol.MatchAny(g.hosts, strings.ToLower(host)) {
		return true
	}
	// Rebinding needs a name, and behind NAT the proxy can't know which addresses are its own.
	_, err := netip.ParseAddr(name)
	return err == nil && !g.loopback
}

func (g *guard) allowsOrigin(origin, host string) bool {
	origin = strings.ToLower(origin)
	if protocol.MatchAny(g.origins, origin) {
		return true
	}
	// A page of the same origin counts only under a name that rebinding can't give to a stranger.
	_, authority, _ := strings.Cut(origin, "://")
	return loopbackName(hostname(authority)) && (g.loopback || authority == strings.ToLower(host))
}

// allowCORS lets a page of an allowed origin read the response.
func allowCORS(w http.ResponseWriter, r *http.Request) {
	origin := r.Header["Origin"]
	if origin == nil {
		return
	}
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", origin[0])
	h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
	h.Set("Vary", "Origin")
	if r.Method == http.MethodOptions {
		h.Set("Access-Control-Allow-Methods", allowedMethods)
		h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		h.Set("Access-Control-Max-Age", "600")
	}
}

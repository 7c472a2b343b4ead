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

// siteRules checks Host and Origin. That keeps web pages from reaching the proxy through a visitor's browser,
// by DNS rebinding or across origins.
type siteRules struct {
	// hosts and origins are lower-case patterns.
	hosts, origins []string
	loopback       bool
}

func newSiteRules(cfg *config.Server, listen string) siteRules {
	s := siteRules{loopback: Loopback(listen)}
	for _, host := range cfg.AllowedHosts {
		s.hosts = append(s.hosts, strings.ToLower(host))
	}
	for _, origin := range cfg.AllowedOrigins {
		s.origins = append(s.origins, strings.TrimSuffix(strings.ToLower(origin), "/"))
	}
	if public, err := url.Parse(strings.ToLower(cfg.PublicURL)); err == nil && public.Host != "" {
		s.hosts, s.origins = append(s.hosts, public.Hostname()), append(s.origins, public.Scheme+"://"+public.Host)
	}
	if strings.HasPrefix(listen, "unix:") {
		s.hosts = append(s.hosts, "*") // no browser reaches a socket file
	} else if name := hostname(listen); name != "" {
		s.hosts = append(s.hosts, name)
	}
	return s
}

// CheckSite applies the endpoint's Host and Origin rules to a request on another listener. It gives the reason to refuse, or nil.
func CheckSite(cfg *config.Server, listen string, r *http.Request) *protocol.Error {
	return newSiteRules(cfg, listen).check(r)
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
func (s siteRules) check(r *http.Request) *protocol.Error {
	if !s.allowsHost(r.Host) {
		return protocol.Errorf(protocol.CodeForbidden, "Host %.100q is not allowed; add it to server.allowed_hosts, or set server.public_url", r.Host)
	}
	if origin := r.Header["Origin"]; origin != nil && !s.allowsOrigin(origin[0], r.Host) {
		return protocol.Errorf(protocol.CodeForbidden, "Origin %.100q is not allowed; add it to server.allowed_origins", origin[0])
	}
	return nil
}

func (s siteRules) allowsHost(host string) bool {
	name := hostname(host)
	if loopbackName(name) || protocol.MatchAny(s.hosts, name) || protocol.MatchAny(s.hosts, strings.ToLower(host)) {
		return true
	}
	// Rebinding needs a name, and behind NAT the proxy can't know which addresses are its own.
	_, err := netip.ParseAddr(name)
	return err == nil && !s.loopback
}

func (s siteRules) allowsOrigin(origin, host string) bool {
	origin = strings.ToLower(origin)
	if protocol.MatchAny(s.origins, origin) {
		return true
	}
	// A page of the same origin counts only under a name that rebinding can't give to a stranger.
	_, authority, _ := strings.Cut(origin, "://")
	return loopbackName(hostname(authority)) && (s.loopback || authority == strings.ToLower(host))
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

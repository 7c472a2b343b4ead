package signin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
)

// resolver is the part of net.Resolver that finds an upstream's addresses.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// addressFilter keeps a public upstream from pointing the proxy at its own network. The SDK's check of this kind
// can't be used: it refuses an intranet upstream too, and leaves out loopback and every request for a token.
// https://modelcontextprotocol.io/docs/tutorials/security/security_best_practices#server-side-request-forgery-ssrf
type addressFilter struct {
	upstreamHost     string
	resolver         resolver
	direct, filtered *http.Transport
}

func newAddressFilter(direct *http.Transport, upstreamURL string, r resolver) *addressFilter {
	f := &addressFilter{resolver: r, direct: direct, filtered: direct.Clone()}
	if u, err := url.Parse(upstreamURL); err == nil {
		f.upstreamHost = u.Hostname()
	}
	f.filtered.DialContext = (&net.Dialer{ControlContext: f.check}).DialContext
	return f
}

func (f *addressFilter) RoundTrip(req *http.Request) (*http.Response, error) {
	// The config chose the upstream's own host. With an HTTP proxy, the address dialled is only the proxy's.
	if via, _ := f.direct.Proxy(req); via != nil || strings.EqualFold(req.URL.Hostname(), f.upstreamHost) {
		return f.direct.RoundTrip(req)
	}
	return f.filtered.RoundTrip(req)
}

// check runs before each connection, with the address that the name has been resolved to.
func (f *addressFilter) check(ctx context.Context, _, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil || isPublic(to.Addr()) {
		return err
	}
	own, err := f.resolver.LookupNetIP(ctx, "ip", f.upstreamHost)
	if err != nil {
		return fmt.Errorf("this address is private, and the upstream's own is unknown: %w", err)
	}
	if slices.ContainsFunc(own, isPublic) {
		return fmt.Errorf("this address is private, and the upstream at %s that named it is public; if you trust it, write the endpoints in the upstream's auth", f.upstreamHost)
	}
	return nil
}

func isPublic(ip netip.Addr) bool {
	carrierNAT := netip.MustParsePrefix("100.64.0.0/10")
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !carrierNAT.Contains(ip.Unmap())
}

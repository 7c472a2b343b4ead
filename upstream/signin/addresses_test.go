package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// fixedAddresses is the resolver for an upstream that is never dialled.
type fixedAddresses string

func (list fixedAddresses) LookupNetIP(context.Context, string, string) (all []netip.Addr, err error) {
	for text := range strings.FieldsSeq(string(list)) {
		all = append(all, netip.MustParseAddr(text))
	}
	if all == nil {
		err = errors.New("no such host")
	}
	return all, err
}

func TestPrivateEndpointNeedsAPrivateUpstream(t *testing.T) {
	const remote, public = "https://mcp.invalid/mcp", "203.0.113.7"
	for name, c := range map[string]struct {
		upstream  string
		addresses fixedAddresses
		viaProxy  bool
		refusal   string
	}{
		"public":           {upstream: remote, addresses: public, refusal: "the upstream at mcp.invalid that named it is public"},
		"partly public":    {upstream: remote, addresses: "10.0.0.7 " + public, refusal: "is public"},
		"unresolved":       {upstream: remote, refusal: "no such host"},
		"intranet":         {upstream: remote, addresses: "10.0.0.7 fd00::7"},
		"its own host":     {upstream: "https://LOCALHOST/mcp", addresses: public},
		"by an HTTP proxy": {upstream: remote, addresses: public, viaProxy: true},
	} {
		var reached atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		var via *url.URL
		if c.viaProxy {
			via = &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
		}
		client := http.Client{Transport: newAddressFilter(&http.Transport{Proxy: http.ProxyURL(via)}, c.upstream, c.addresses)}
		resp, err := client.Get(strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
		if err == nil {
			_ = resp.Body.Close()
		}
		server.Close()
		if reached.Load() != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: reached is %t with error %v, want the refusal %q", name, reached.Load(), err, c.refusal)
		}
	}
}

func TestOnlyDiscoveredEndpointsAreFiltered(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	// An upstream with a literal address needs no lookup, and only the server is dialled.
	for from, wantRefusal := range map[string]bool{"https://203.0.113.7/mcp": true, "https://10.0.0.7/mcp": false, "": false} {
		client, _ := NewClient(ClientOptions{DiscoveredFrom: from}) // it has no files
		resp, err := client.Get(server.URL)
		if err == nil {
			_ = resp.Body.Close()
		}
		if (err != nil) != wantRefusal {
			t.Errorf("discovered from %q: got error %v", from, err)
		}
	}
}

func TestIsPublic(t *testing.T) {
	for want, list := range map[bool]string{
		true:  "203.0.113.7 2001:db8::1 ::ffff:203.0.113.7 100.128.0.1",
		false: "127.0.0.2 ::1 0.0.0.0 :: 10.1.1.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 fd00::1 fe80::1 ::ffff:10.1.1.1 ::ffff:127.0.0.1 ::ffff:100.64.0.1",
	} {
		for text := range strings.FieldsSeq(list) {
			if isPublic(netip.MustParseAddr(text)) != want {
				t.Errorf("isPublic(%s) is not %t", text, want)
			}
		}
	}
}

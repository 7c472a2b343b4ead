package upstream

import (
	"context"
	"net/http"
)

// Canned is an HTTP service that builds requests and reads replies as a real one does, with Sender in place of the
// network. It has no timeout, retries or breaker, which would need real time.
type Canned struct {
	Spec    *Spec
	Version string
	Sender  http.RoundTripper
}

// Do implements HTTPService.
func (c Canned) Do(ctx context.Context, req *HTTPRequest) (*HTTPResponse, error) {
	key := c.Spec.settings()
	key.tls = tlsSettings{}
	end, err := newEndpoint(key, c.Version)
	if err != nil {
		return nil, unavailable("can't be called", err)
	}
	end.sender = c.Sender
	return (&httpService{endpoint: end}).Do(ctx, req)
}

// Package rest sends HTTP requests to an upstream and reads its replies. The HTTP transports of MCP use its Endpoint too.
package rest

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// Service is the upstream.HTTPService of a real server.
type Service struct {
	*Endpoint
	timeout time.Duration
	retries int
}

// NewService makes the service that a spec describes. Version is the proxy's own.
func NewService(spec *upstream.Spec, version string) (*Service, error) {
	endpoint, err := NewEndpoint(spec, version, nil)
	if err != nil {
		return nil, err
	}
	return &Service{Endpoint: endpoint, timeout: spec.Config.Timeout, retries: spec.Config.Retries}, nil
}

// Do implements upstream.HTTPService.
func (s *Service) Do(ctx context.Context, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	target, ok := s.resolvePath(req)
	if !ok {
		return nil, upstream.BadReply(0, "was not called, because the path is not properly escaped", nil)
	}
	if req.Link != "" {
		if target, ok = s.resolveLink(req); !ok {
			return nil, upstream.BadReply(0, "was not called, because the link does not lie under its url", nil)
		}
	}
	for retry := (Retrier{Left: s.retries, Timeout: s.timeout, Repeatable: req.Repeatable()}); ; {
		if resp, err := s.try(ctx, req, target); !retry.Again(ctx, resp, err) {
			return resp, err
		}
	}
}

func (s *Service) try(ctx context.Context, req *upstream.HTTPRequest, target *url.URL) (*upstream.HTTPResponse, error) {
	sent := *req
	if sent.Header == nil {
		sent.Header = http.Header{}
	}
	return wait.Within(ctx, s.timeout, func(ctx context.Context) (*upstream.HTTPResponse, error) {
		resp, err := s.Send(ctx, target, sent) //nolint:bodyclose // ReadBody closes it
		if err != nil {
			return nil, err
		}
		body, err := s.ReadBody(resp)
		if err != nil {
			return nil, err
		}
		return &upstream.HTTPResponse{Status: resp.StatusCode, Header: resp.Header, Body: body, URL: resp.Request.URL}, nil
	})
}

// Canned is an HTTP service that builds requests and reads replies as a real one does, with Sender in place of the
// network. It has no timeout, retries or breaker, which would need real time.
type Canned struct {
	Spec    *upstream.Spec
	Version string
	Sender  http.RoundTripper
}

// Do implements upstream.HTTPService.
func (c Canned) Do(ctx context.Context, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	endpoint, err := NewEndpoint(c.Spec, c.Version, c.Sender)
	if err != nil {
		return nil, upstream.Unavailable("can't be called", err)
	}
	return (&Service{Endpoint: endpoint}).Do(ctx, req)
}

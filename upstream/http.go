package upstream

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// httpService is the HTTPService of a real server.
type httpService struct {
	*endpoint
	timeout time.Duration
	retries int
}

func (s *httpService) Do(ctx context.Context, req *HTTPRequest) (*HTTPResponse, error) {
	target, ok := s.resolve(req)
	if !ok {
		return nil, BadReply(0, "was not called, because the path is not properly escaped", nil)
	}
	if req.Link != "" {
		if target, ok = s.follow(req); !ok {
			return nil, BadReply(0, "was not called, because the link does not lie under its url", nil)
		}
	}
	for retry := (retrier{left: s.retries, timeout: s.timeout, repeatable: req.Repeatable()}); ; {
		if resp, err := s.try(ctx, req, target); !retry.again(ctx, resp, err) {
			return resp, err
		}
	}
}

func (s *httpService) try(ctx context.Context, req *HTTPRequest, target *url.URL) (*HTTPResponse, error) {
	sent := *req
	if sent.Header == nil {
		sent.Header = http.Header{}
	}
	return within(ctx, s.timeout, func(ctx context.Context) (*HTTPResponse, error) {
		resp, err := s.exchange(ctx, target, sent)
		if err != nil {
			return nil, err
		}
		body, err := s.read(resp)
		if err != nil {
			return nil, err
		}
		return &HTTPResponse{Status: resp.StatusCode, Header: resp.Header, Body: body, URL: resp.Request.URL}, nil
	})
}

// resolve adds a request's path and query to the service's url, whose own query wins.
func (s *httpService) resolve(req *HTTPRequest) (*url.URL, bool) {
	target, path := *s.url, req.Path
	target.RawQuery = s.withOwnQuery(req.Query)
	if req.BasePath != "" {
		target.Path, target.RawPath = "/"+strings.TrimPrefix(req.BasePath, "/"), ""
	}
	if path == "" {
		return &target, true
	}
	path = strings.TrimSuffix(target.EscapedPath(), "/") + "/" + strings.TrimPrefix(path, "/")
	if !strings.Contains(path, "%") {
		target.Path, target.RawPath = path, ""
		return &target, true
	}
	var err error
	target.RawPath = path
	target.Path, err = url.PathUnescape(path)
	// net/url escapes a half-escaped path afresh, which would turn a value's %2F into a separator.
	return &target, err == nil && target.EscapedPath() == path
}

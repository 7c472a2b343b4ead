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
	target, ok := s.resolve(req.Path, req.Query)
	if !ok {
		return nil, badReply(0, "was not called, because the path is not properly escaped", nil)
	}
	if req.Link != "" {
		if target, ok = s.follow(req.Link, req.Query); !ok {
			return nil, badReply(0, "was not called, because the link does not lie under its url", nil)
		}
	}
	for retry := (retrier{left: s.retries, timeout: s.timeout, repeatable: req.repeatable()}); ; {
		if resp, err := s.try(ctx, req, target); !retry.again(ctx, resp, err) {
			return resp, err
		}
	}
}

func (s *httpService) try(ctx context.Context, req *HTTPRequest, target *url.URL) (*HTTPResponse, error) {
	header := req.Header
	if header == nil {
		header = http.Header{}
	}
	return within(ctx, s.timeout, func(ctx context.Context) (*HTTPResponse, error) {
		resp, err := s.send(ctx, req.Method, target, header, req.Body, req.Jar)
		if err != nil {
			return nil, err
		}
		body, err := s.read(resp)
		if err != nil {
			return nil, err
		}
		return &HTTPResponse{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
	})
}

// resolve adds an escaped path and query to the service's url.
func (s *httpService) resolve(path, query string) (*url.URL, bool) {
	target := *s.url
	if target.RawQuery == "" {
		target.RawQuery = query
	} else if query != "" {
		target.RawQuery += "&" + query
	}
	if path == "" {
		return &target, true
	}
	path = strings.TrimSuffix(s.url.EscapedPath(), "/") + "/" + strings.TrimPrefix(path, "/")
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

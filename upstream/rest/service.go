// Package rest sends HTTP requests to an upstream and reads its replies. The HTTP transports of MCP use its Endpoint too.
package rest

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/internal/budget"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// Target gives the URL that a request goes to.
func (e *Endpoint) Target(req *upstream.HTTPRequest) (*url.URL, error) {
	target, ok := e.resolvePath(req)
	if !ok {
		return nil, upstream.BadReply(0, "was not called, because the path is not properly escaped", nil)
	}
	if req.Link != "" {
		if target, ok = e.resolveLink(req); !ok {
			return nil, upstream.BadReply(0, "was not called, because the link does not lie under its url", nil)
		}
	}
	return target, nil
}

// Do implements upstream.HTTPService.
func (e *Endpoint) Do(ctx context.Context, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	target, err := e.Target(req)
	if err != nil {
		return nil, err
	}
	try := func(ctx context.Context) (*upstream.HTTPResponse, error) {
		resp, err := e.Send(ctx, target, *req) //nolint:bodyclose // ReadBody closes it
		if err != nil {
			return nil, err
		}
		body, err := e.ReadBody(resp)
		if err != nil {
			return nil, err
		}
		return &upstream.HTTPResponse{Status: resp.StatusCode, Header: resp.Header, Body: body, URL: resp.Request.URL, Head: req.Method == http.MethodHead}, nil
	}
	mayHaveWritten := false
	for retry := (Retrier{Left: e.retries, Timeout: e.timeout, Repeatable: req.Repeatable()}); ; {
		resp, err := wait.Within(ctx, e.timeout, try)
		if !retry.Again(ctx, resp, err) {
			if mayHaveWritten {
				noteEarlierTry(resp, err)
			}
			return resp, err
		}
		if resp != nil {
			budget.From(ctx).Refund(len(resp.Body))
		}
		mayHaveWritten = mayHaveWritten || !upstream.Reads(req.Method) && outcomeUnknown(resp, err)
	}
}

// OfflineService is an HTTP service that builds requests and reads replies as a real one does, with Sender in place
// of the network. It has no timeout, retries or breaker, which would need real time.
type OfflineService struct {
	Spec    *upstream.Spec
	Version string
	Sender  http.RoundTripper
}

// Do implements upstream.HTTPService.
func (s OfflineService) Do(ctx context.Context, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	endpoint, err := NewEndpoint(s.Spec, s.Version, s.Sender)
	if err != nil {
		return nil, upstream.Unavailable("can't be called", err)
	}
	return endpoint.Do(ctx, req)
}

// resolvePath adds a request's path and query to the service's url, whose own query wins.
func (e *Endpoint) resolvePath(req *upstream.HTTPRequest) (*url.URL, bool) {
	target, path := *e.URL, req.Path
	target.RawQuery = e.withOwnQuery(req.Query)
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

// resolveLink gives the URL of a request's link, and reports whether it lies under the service's url.
// The url's own query wins over the link's, and the link's over the step's.
func (e *Endpoint) resolveLink(req *upstream.HTTPRequest) (*url.URL, bool) {
	ref, err := url.Parse(req.Link)
	if err != nil || ref.User != nil || ref.Opaque != "" {
		return nil, false
	}
	base := e.URL
	if req.Page != nil {
		base = req.Page
	} else if ref.Path != "" {
		base = base.JoinPath("/") // the url is a directory, with or without its last slash
	}
	target := base.ResolveReference(ref)
	if !SameOrigin(target, e.URL) || !under(target.Path, e.URL.Path) {
		return nil, false
	}
	// A space is the one byte that net/url lets into a query, and that would break the request line.
	target.RawQuery = mergeQueries(e.URL.RawQuery, strings.ReplaceAll(ref.RawQuery, " ", "%20"), req.Query)
	target.Fragment, target.RawFragment = "", ""
	return target, true
}

// under reports whether a decoded path lies under root. It refuses every spelling of ".." that some server resolves.
func under(path, root string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return false
		}
	}
	return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
}

// withOwnQuery puts the url's query before another, less the names that it has.
func (e *Endpoint) withOwnQuery(query string) string {
	if e.URL.RawQuery == "" || query == "" {
		return e.URL.RawQuery + query
	}
	return mergeQueries(e.URL.RawQuery, query)
}

// mergeQueries joins escaped queries, leaving out of each the names that an earlier one has.
func mergeQueries(queries ...string) string {
	var merged []string
	taken := map[string]bool{}
	name := func(pair string) string {
		escaped, _, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(escaped)
		return plain
	}
	for _, query := range queries {
		pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool { return pair == "" || taken[name(pair)] })
		for _, pair := range pairs {
			taken[name(pair)] = true
		}
		merged = append(merged, pairs...)
	}
	return strings.Join(merged, "&")
}

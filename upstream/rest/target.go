package rest

import (
	"net/url"
	"slices"
	"strings"

	"mcpproxy/upstream"
)

// resolvePath adds a request's path and query to the service's url, whose own query wins.
func (s *Service) resolvePath(req *upstream.HTTPRequest) (*url.URL, bool) {
	target, path := *s.URL, req.Path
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

// resolveLink gives the URL of a request's link, and reports whether it lies under the service's url.
// The url's own query wins over the link's, and the link's over the step's.
func (s *Service) resolveLink(req *upstream.HTTPRequest) (*url.URL, bool) {
	ref, err := url.Parse(req.Link)
	if err != nil || ref.User != nil || ref.Opaque != "" {
		return nil, false
	}
	base := s.URL
	if req.Page != nil {
		base = req.Page
	} else if ref.Path != "" {
		base = base.JoinPath("/") // the url is a directory, with or without its last slash
	}
	target := base.ResolveReference(ref)
	if !SameOrigin(target, s.URL) || !under(target.Path, s.URL.Path) {
		return nil, false
	}
	// A space is the one byte that net/url lets into a query, and that would break the request line.
	pairs := mergeQueries(s.URL.RawQuery, strings.ReplaceAll(ref.RawQuery, " ", "%20"), req.Query)
	target.RawQuery, target.Fragment, target.RawFragment = pairs, "", ""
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

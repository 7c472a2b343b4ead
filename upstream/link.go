package upstream

import (
	"net/url"
	"slices"
	"strings"
)

// follow resolves a link, and reports whether it lies under the service's url.
// The url's own query wins over the link's, and the link's over the step's.
func (s *httpService) follow(req *HTTPRequest) (*url.URL, bool) {
	ref, err := url.Parse(req.Link)
	if err != nil || ref.User != nil || ref.Opaque != "" {
		return nil, false
	}
	base := s.url
	if req.Page != nil {
		base = req.Page
	} else if ref.Path != "" {
		base = base.JoinPath("/") // the url is a directory, with or without its last slash
	}
	target := base.ResolveReference(ref)
	if !sameOrigin(target, s.url) || !under(target.Path, s.url.Path) {
		return nil, false
	}
	// A space is the one byte that net/url lets into a query, and that would break the request line.
	pairs := mergeQueries(s.url.RawQuery, strings.ReplaceAll(ref.RawQuery, " ", "%20"), req.Query)
	target.RawQuery, target.Fragment, target.RawFragment = pairs, "", ""
	return target, true
}

// under takes decoded paths. It refuses every spelling of ".." that some server resolves.
func under(path, root string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return false
		}
	}
	return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
}

// withOwnQuery puts the url's query before another, less the names that it has.
func (e *endpoint) withOwnQuery(query string) string {
	if e.url.RawQuery == "" || query == "" {
		return e.url.RawQuery + query
	}
	return mergeQueries(e.url.RawQuery, query)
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

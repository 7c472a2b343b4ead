package postman

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// upstreamKey is what the tools of one upstream have in common.
type upstreamKey struct {
	server server
	auth   string
}

// addUpstreams declares an upstream for each server and auth, and gives the name of each tool's. Address takes the
// place of the server that most tools call. The others keep theirs, since their credentials are not for that one.
func (im *importer) addUpstreams(tools []*tool, address string) map[*tool]string {
	var keys []upstreamKey
	groups, calls := map[upstreamKey][]*tool{}, map[string]int{}
	for _, t := range tools {
		key := upstreamKey{t.server, string(importers.NonEmpty(t.auth))}
		if groups[key] == nil {
			keys = append(keys, key)
		}
		groups[key] = append(groups[key], t)
		calls[t.server.origin]++
	}
	slices.SortStableFunc(keys, func(a, b upstreamKey) int {
		return cmp.Or(calls[b.server.origin]-calls[a.server.origin], len(groups[b])-len(groups[a]))
	})
	names, taken := map[*tool]string{}, importers.Names{}
	for _, key := range keys {
		group, stem, given := groups[key], "api", address
		if key.server.origin != keys[0].server.origin {
			stem, given = cmp.Or(key.server.hostName(), "other"), ""
		}
		kind := "noauth"
		if auth := group[0].auth; auth != nil {
			kind = auth[0].Name
		}
		name := taken.Claim(stem, stem, stem+"_"+kind, stem+"_"+kind+"_2")
		if address != "" && given == "" {
			im.problems.Warnf(node.Pos{}, "edit its url", "upstream %s is on another host, so --url does not change it", name)
		}
		unknown := "upstream " + name + " has no http or https host"
		if variable := reference.FindString(key.server.origin); variable != "" {
			unknown = fmt.Sprintf("the collection has no value for %q", variable)
		}
		url := importers.Address(given, key.server.url(), unknown, &im.problems)
		im.out.Upstreams = im.out.Upstreams.With(name, protocol.Object{}.WithText("type", "http").WithText("url", importers.Literal(url)).
			With("auth", importers.NonEmpty(group[0].auth)).With("headers", importers.NonEmpty(takeCommonHeaders(group))).Raw())
		for _, t := range group {
			names[t] = name
		}
	}
	return names
}

// takeCommonHeaders removes and gives the headers that all the tools send alike.
func takeCommonHeaders(tools []*tool) (common protocol.Object) {
	for _, h := range slices.Clone(tools[0].headers) {
		value := tools[0].header(h.Name)
		perCall := slices.ContainsFunc([]string{"params", "uuid()", "now()", "fake("}, func(code string) bool { return bytes.Contains(h.Value, []byte(code)) })
		if value == "" || perCall || slices.ContainsFunc(tools, func(t *tool) bool { return t.header(h.Name) != value }) {
			continue
		}
		common = append(common, h)
		for _, t := range tools {
			t.removeHeader(h.Name)
		}
	}
	return common
}

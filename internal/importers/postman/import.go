// Package postman turns a Postman collection into a config. It runs none of the collection's scripts, and neither the
// config nor a problem holds one of its credentials.
package postman

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// importer builds one config.
type importer struct {
	variables   variables
	credentials *credentials
	out         importers.Config
	problems    node.Problems
	// onlyFindsCredentials marks the first pass, whose tools are dropped.
	onlyFindsCredentials bool
	// notes has what is left out or changed, in the order found.
	notes []*note
}

// entry is a request with what it inherits. Its ID is its name in the collection, and its Tags are its folders.
type entry struct {
	config.Operation
	item *item
	// parents are the collection and the folders that hold it, outermost first.
	parents []*item
	// auth is nil if it has none.
	auth *auth
	// keepsBody means that its body is sent whatever its method.
	keepsBody bool
}

// Import gives a config, as YAML, with a tool for each request of a collection, or each that a pattern of only matches.
// An address takes the place of the collection's main server. The config is nil if a problem is an error.
func Import(path, address string, only ...string) ([]byte, node.Problems) {
	collection, problems := read(path)
	if collection == nil {
		return nil, problems
	}
	credentials := newCredentials(collection.Variable)
	credentials.variables.markSetByScripts(collection)
	all := entries(collection, entry{})
	// A credential may be named as one only in a later request, or in one that is not chosen, so all are read first.
	for _, e := range all {
		(&importer{variables: credentials.variables, credentials: credentials, onlyFindsCredentials: true}).convert(e)
	}
	im := &importer{variables: credentials.variables, credentials: credentials}
	im.nameTools(all)
	var tools []*tool
	for _, e := range importers.Choose(all, func(e *entry) *config.Operation { return &e.Operation }, only, &im.problems) {
		if t := im.convert(e); t != nil {
			tools = append(tools, t)
			im.noteScripts(e)
		}
	}
	if len(tools) == 0 && !im.problems.HasErrors() {
		im.problems.Addf(node.Pos{}, "%s has no request with a URL to import", path)
	}
	upstreams := im.addUpstreams(tools, address)
	if im.problems.HasErrors() {
		return nil, im.problems
	}
	for _, t := range tools {
		im.out.Tools = append(im.out.Tools, protocol.Member{Name: t.name, Value: t.route(upstreams[t])})
		im.out.Methods = append(im.out.Methods, t.method)
	}
	text := im.out.Write(&im.problems)
	im.report()
	return text, im.problems
}

// entries gives the requests in and under an item, in order.
func entries(it *item, e entry) (all []*entry) {
	if it == nil {
		return nil
	}
	own := it.Auth
	if it.Request != nil {
		own = it.Request.Auth
	}
	if own != nil && own.kind != "" && own.kind != "inherit" {
		e.auth = own
	}
	if keeps := it.Behavior.DisableBodyPruning; keeps != nil {
		e.keepsBody = *keeps
	}
	if it.Request != nil && it.Item == nil {
		e.item, e.ID, e.Method = it, string(it.Name), cmp.Or(strings.ToUpper(strings.TrimSpace(it.Request.Method)), "GET")
		return []*entry{&e}
	}
	if e.parents != nil {
		e.Tags = append(slices.Clip(e.Tags), string(it.Name))
	}
	e.parents = append(slices.Clip(e.parents), it)
	for _, child := range it.Item {
		all = append(all, entries(child, e)...)
	}
	return all
}

var (
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	accents    = regexp.MustCompile(`[\pM'’]`)
	wordsStart = regexp.MustCompile(`([a-z])([A-Z][a-z])`)
)

// nameTools names each request as the collection does. Those that share a name get their folder's before it.
func (im *importer) nameTools(all []*entry) {
	snake := func(title string) string {
		title = strings.ToLower(wordsStart.ReplaceAllString(im.credentials.redact(title), "$1 $2"))
		return strings.Trim(notInName.ReplaceAllString(accents.ReplaceAllString(norm.NFKD.String(title), ""), "_"), "_")
	}
	uses := map[string]int{}
	for _, e := range all {
		e.Name = cmp.Or(snake(e.ID), snake(e.Method+" "+e.item.Request.URL.path), "request")
		uses[e.Name]++
	}
	// The rules that an import writes bring these tools.
	taken := importers.Names{"search_tools": true, "call_tool": true, "call_read_tool": true, "read_more": true}
	for _, e := range all {
		name := e.Name
		if uses[name] > 1 && len(e.Tags) > 0 {
			name = strings.TrimPrefix(snake(e.Tags[len(e.Tags)-1])+"_"+name, "_")
		}
		e.Name = taken.Claim(strings.Join(e.Tags, "/")+"/"+e.ID, name, name+"_2", name+"_3")
	}
}

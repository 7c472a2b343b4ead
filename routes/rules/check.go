package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// Unmatched reports what in a rule applies to none of the routes: the rule itself, an item of its match, or a param
// that it fixes or reads. Each would be a guard that its author believes in and that does nothing.
func (r *Rule) Unmatched(routes []*Subject) (problems node.Problems) {
	routes = slices.DeleteFunc(slices.Clone(routes), func(s *Subject) bool { return !r.Decl.Pack.Holds(s.Pack) })
	report := func(at node.Pos, hint, format string, args ...any) {
		problems.Hintf(at, hint, "rule: %s%s", fmt.Sprintf(format, args...), r.Decl.Pack.Trail())
	}
	for _, item := range items(r.Decl.Match) {
		if !slices.ContainsFunc(routes, func(s *Subject) bool { return s.mayBe(item.alone) }) {
			report(item.at, cmp.Or(node.DidYouMean(item.text, choices(item.key, routes)), "correct it, or take it out; mcpproxy list shows the routes"),
				"%s %q matches no route", item.key, item.text)
		}
	}
	if !slices.ContainsFunc(routes, r.Reaches) {
		if problems == nil {
			report(r.Decl.Pos(), "all the keys of match must hold for one route, which except does not take out; mcpproxy list shows the routes", "it matches no route")
		}
		return problems
	}
	chosen := r.Decl.Match != nil && (r.Decl.Match.Name != nil || r.Decl.Match.Kind != nil)
	for _, e := range r.params() {
		has := func(s *Subject) bool {
			return (s.OpenParams && s.Params == nil && (chosen || !s.Incidental) || slices.Contains(s.Params, e.Key)) && r.Reaches(s)
		}
		if !slices.ContainsFunc(routes, has) {
			reached := slices.DeleteFunc(slices.Clone(routes), func(s *Subject) bool { return !r.Reaches(s) })
			report(e.Pos, cmp.Or(node.DidYouMean(e.Key, choices("params", reached)), "correct it, or take it out"), "no route that it matches has the param %q", e.Key)
		}
	}
	return problems
}

// params gives those that the rule fixes, and those that its expressions read by name, each once.
func (r *Rule) params() config.Map[*node.Node] {
	var paths [][]string
	if r.confirm != nil {
		paths = r.confirm.reads.Paths
	}
	for _, body := range r.Bodies() {
		paths = slices.Concat(paths, body.Reads.Paths)
	}
	all := slices.Clone(r.Decl.Fixed)
	for _, path := range paths {
		if len(path) < 2 || path[0] != "params" || slices.Contains(all.Keys(), path[1]) {
			continue
		}
		at := r.Decl.Pos()
		r.Decl.Node.Walk(func(n *node.Node) {
			if i := strings.Index(n.Text, "params."+path[1]); i >= 0 && at == r.Decl.Pos() {
				at = n.PosAt(i)
			}
		})
		all = append(all, config.Entry[*node.Node]{Key: path[1], Pos: at})
	}
	return all
}

// item is one pattern in a match, and the match that has only that.
type item struct {
	key, text string
	at        node.Pos
	alone     *config.Match
}

// items gives those of the keys in which a slip would go unnoticed beside others that match. M may be nil.
func items(m *config.Match) (all []item) {
	if m == nil {
		return nil
	}
	add := func(key string, texts []string, alone func([]string) *config.Match) {
		for i, text := range texts {
			only := alone(texts[i : i+1])
			only.Pack = m.Pack
			all = append(all, item{key, text, m.Node.Locate([]string{key, strconv.Itoa(i)}, false), only})
		}
	}
	add("name", m.Name, func(one []string) *config.Match { return &config.Match{Name: one} })
	add("tag", m.Tag, func(one []string) *config.Match { return &config.Match{Tag: one} })
	add("upstream", m.Upstream, func(one []string) *config.Match { return &config.Match{Upstream: one} })
	add("extension", m.Extension, func(one []string) *config.Match { return &config.Match{Extension: one} })
	// A method that no route sends yet is worth guarding ahead, if it is one at all.
	known := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"}
	add("http", m.HTTP, func(one []string) *config.Match { return &config.Match{HTTP: one} })
	return slices.DeleteFunc(all, func(it item) bool { return it.key == "http" && slices.Contains(known, it.text) })
}

// choices gives what the routes have for a key of match, or their params.
func choices(key string, routes []*Subject) (all []string) {
	for _, s := range routes {
		all = append(all, map[string][]string{"name": s.Names, "extension": {s.Extension}, "params": s.Params}[key]...)
		for _, req := range s.Requests {
			all = append(all, map[string][]string{"name": req.Names, "tag": req.Tags, "upstream": {req.Upstream}, "http": {req.Method}}[key]...)
		}
	}
	return all
}

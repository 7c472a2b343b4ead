package routes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// These bound what the description of search_tools says of the tools, so that tools/list stays under 4 KB.
const (
	maxSummaryUpstreams = 8
	maxSummaryBytes     = 1000
)

// describe adds what there is to find to the entry of search_tools. Each caller is told only of the tools that it may see.
func (s *toolSearch) describe(helper *Route) {
	entry, _ := protocol.ParseObject(helper.listed) // it was written from one
	listedFor := func(visible func(*Route) bool) protocol.Raw {
		tools := slices.DeleteFunc(slices.Clone(s.tools), func(tool *searchableTool) bool { return !visible(tool.Route) })
		return entry.WithText("description", entry.Text("description")+"\n\n"+summarize(tools)).Raw()
	}
	helper.listed = listedFor(func(*Route) bool { return true })
	if slices.ContainsFunc(s.tools, func(tool *searchableTool) bool { return tool.allow != nil }) {
		helper.listedFor = listedFor
	}
}

// summarize counts some tools, and has a line on those of each of the upstreams that have most.
func summarize(tools []*searchableTool) string {
	byUpstream, counts := map[string][]*searchableTool{}, map[string]int{}
	for _, tool := range tools {
		byUpstream[tool.upstream] = append(byUpstream[tool.upstream], tool)
		counts[tool.upstream]++
	}
	lines, upstreams := []string{fmt.Sprintf("Tools to find: %d.", len(tools))}, commonestFirst(counts)
	shown := min(len(upstreams), maxSummaryUpstreams)
	for _, name := range upstreams[:shown] {
		start := fmt.Sprintf("- %d of %s", counts[name], cmp.Or(protocol.Shorten(name, 40), "this server"))
		lines = append(lines, start+topicsOf(byUpstream[name], maxSummaryBytes/shown-len(start)))
	}
	if shown < len(upstreams) {
		lines = append(lines, "- and others")
	}
	return strings.Join(lines, "\n")
}

// topicsOf says in about so many bytes what some tools are for: by their tags, or by their names if they have none.
func topicsOf(tools []*searchableTool, room int) string {
	counts := map[string]int{}
	for _, tool := range tools {
		for _, tag := range tool.tags {
			counts[tag]++
		}
	}
	intro, subjects := ", about: ", commonestFirst(counts)
	if len(subjects) == 0 {
		intro = ": "
		for _, tool := range tools {
			subjects = append(subjects, tool.Name)
		}
	}
	for i, subject := range subjects {
		if room -= len(protocol.Quote(subject)); room < 0 { // its quotes count for the comma and the space
			subjects = append(subjects[:i], "…")
			break
		}
	}
	return intro + strings.Join(subjects, ", ")
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

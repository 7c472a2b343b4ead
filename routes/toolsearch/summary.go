package toolsearch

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

// Summary counts the visible tools, and has a line on those of each of the upstreams that have most.
func (x *Index) Summary(visible func(int) bool) string {
	byUpstream, counts, total := map[string][]Tool{}, map[string]int{}, 0
	for i, tool := range x.tools {
		if visible(i) {
			byUpstream[tool.Upstream] = append(byUpstream[tool.Upstream], tool)
			counts[tool.Upstream]++
			total++
		}
	}
	lines, upstreams := []string{fmt.Sprintf("Tools to find: %d.", total)}, commonestFirst(counts)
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
func topicsOf(tools []Tool, room int) string {
	counts := map[string]int{}
	for _, tool := range tools {
		for _, tag := range tool.Tags {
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

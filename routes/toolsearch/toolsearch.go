// Package toolsearch finds tools for search_tools, and words what it says of them.
package toolsearch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/search"
)

// maxFoundBytes bounds the entries in a result, as text and as structured content together. It leaves room within
// 40 KiB for the names of those that are left out.
const maxFoundBytes = 32 << 10

// Tool is one that can be searched for.
type Tool struct {
	Name string
	// Entry is what tools/list would have for it.
	Entry protocol.Raw
	// Upstream is the first that it calls, or "".
	Upstream string
	// Tags are those of its OpenAPI operations.
	Tags []string
	// Path is that of its HTTP request, with any expressions in it, or "".
	Path string
}

// Index has the searchable tools of a table. A visible function is asked about a tool by its position among them.
type Index struct {
	tools []Tool
	texts *search.Index
}

// New indexes tools. Redact is applied to each text first, so that a secret can't be found by guessing at it.
func New(tools []Tool, redact func(string) string) *Index {
	documents, expressions := make([]search.Document, len(tools)), regexp.MustCompile(`\$\{\{.*?\}\}`)
	for i, tool := range tools {
		entry, _ := protocol.ParseObject(tool.Entry) // it was written from one
		texts := slices.Concat([]string{entry.Text("description"), expressions.ReplaceAllString(tool.Path, " "), tool.Upstream},
			tool.Tags, entry.Object("inputSchema").Object("properties").Order().Keys)
		title := cmp.Or(entry.Text("title"), entry.Object("annotations").Text("title"))
		documents[i] = search.Document{Name: tool.Name, Title: redact(title), Text: redact(strings.Join(texts, "\n"))}
	}
	return &Index{tools: tools, texts: search.New(documents)}
}

// Search gives the value of search_tools: the entries of the best matches, and only the names of those that there is
// no room for. The first always has its entry, so that each tool's can be had.
func (x *Index) Search(query string, limit int, visible func(int) bool) protocol.Raw {
	var (
		entries, leftOut []protocol.Raw
		size             int
	)
	for _, i := range x.texts.Search(query, limit, visible) {
		tool := x.tools[i]
		if more := len(tool.Entry) + len(protocol.AppendString(nil, tool.Entry)); entries == nil || size+more <= maxFoundBytes {
			entries, size = append(entries, tool.Entry), size+more
		} else {
			leftOut = append(leftOut, protocol.Quote(tool.Name))
		}
	}
	fields := protocol.Object{{Name: "tools", Value: protocol.List(entries)}}
	switch {
	case leftOut != nil:
		fields = fields.With("left_out", protocol.List(leftOut)).
			WithText("note", "The tools in left_out match too, but there was no room for them. Search for one's name to get it.")
	case entries == nil:
		fields = fields.WithText("note", "No tool matches. Try other words for the action, or for what it acts on.")
	}
	return fields.Raw()
}

package engine

import (
	"strconv"
	"strings"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// Notes is what only the headers of an HTTP reply say, for a tool that passes on its body. Nil stands for nothing.
// It is never changed, and its JSON is part of the stored format.
type Notes struct {
	// More means that there is a next page. Next has all the arguments that ask the route for it, or is nil if none do.
	More bool         `json:",omitzero"`
	Next protocol.Raw `json:",omitzero"`
	// Total counts the items on all pages, in digits. It and Location are empty if the reply has none.
	Total    string `json:",omitzero"`
	Location string `json:",omitzero"`
}

// Text gives a line for each thing that is known.
func (n *Notes) Text() string {
	if n == nil {
		return ""
	}
	var lines []string
	if n.Next != nil {
		lines = append(lines, "Next page: call again with "+string(n.Next))
	} else if n.More {
		lines = append(lines, "Next page: there is more, but the arguments for it are not known")
	}
	if n.Total != "" {
		lines = append(lines, "Total: "+n.Total)
	}
	if n.Location != "" {
		lines = append(lines, "Location: "+n.Location)
	}
	return strings.Join(lines, "\n")
}

// ForOuterRoute gives the notes for a route that passes on the result of another, and has other arguments.
func (n *Notes) ForOuterRoute() *Notes {
	if n == nil {
		return nil
	}
	outer := *n
	outer.Next = nil
	return &outer
}

// OnPaging gives the notes less the location, or nil if that leaves nothing.
func (n *Notes) OnPaging() *Notes {
	if n == nil || !n.More && n.Total == "" {
		return nil
	}
	return &Notes{More: n.More, Next: n.Next, Total: n.Total}
}

func (n *Notes) redacted(filter mask.Filter) *Notes {
	if n == nil {
		return nil
	}
	return &Notes{More: n.More, Next: filter.JSON(n.Next), Total: filter.Text(n.Total), Location: filter.Text(n.Location)}
}

func (n *Notes) stored() protocol.Raw {
	return protocol.Object{{Name: "more", Value: strconv.AppendBool(nil, n.More)}}.
		With("next", n.Next).WithText("total", n.Total).WithText("location", n.Location).Raw()
}

// storedNotes undoes stored, and gives nil for nil.
func storedNotes(entry protocol.Object) *Notes {
	if entry == nil {
		return nil
	}
	return &Notes{More: entry.True("more"), Next: entry.Get("next"), Total: entry.Text("total"), Location: entry.Text("location")}
}

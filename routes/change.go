package routes

import (
	"bytes"
	"slices"

	"mcpproxy/internal/protocol"
)

// Change is a notice for subscribers: that a list has changed, or the resource at URI.
type Change struct{ Method, URI string }

// Differs reports whether a client of an older table needs a notice.
func (t *Table) Differs(old *Table, change Change) bool {
	if change.Method == protocol.NoteResourceUpdated {
		now, _ := t.resource(change.URI)
		before, _ := old.resource(change.URI)
		return (now == nil) != (before == nil) || now != nil && now.hash != before.hash
	}
	for method, now := range t.lists {
		same := func(a, b protocol.Raw) bool { return bytes.Equal(a, b) }
		if now.changed == change.Method && !slices.EqualFunc(now.entries, old.lists[method].entries, same) {
			return true
		}
	}
	return false
}

// ListChanges are the notices that say that a list has changed.
func ListChanges() []Change {
	return []Change{{Method: protocol.NoteToolsChanged}, {Method: protocol.NotePromptsChanged}, {Method: protocol.NoteResourcesChanged}}
}

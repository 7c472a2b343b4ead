package replay

import (
	"fmt"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// Links ties the entries that have after or only_after to the writes that they name, across the routes of a config.
// The zero value is ready.
type Links struct{ lists []*List }

// Add notes a list, for Resolve.
func (l *Links) Add(list *List) { l.lists = append(l.lists, list) }

// entryKey has the file, since one config may include several recordings.
type entryKey struct {
	file  string
	order int
}

// Resolve gives each write its moves, once all lists are added. It warns of the entries that name no write.
func (l *Links) Resolve() (problems node.Problems) {
	// An entry that was copied has the order of the first, and each copy counts as that write.
	ordered := map[entryKey][]*Entry{}
	l.each(func(_ *Sequence, e *Entry) {
		if key := (entryKey{e.Decl.Pos().File, e.Decl.Order}); key.order > 0 {
			ordered[key] = append(ordered[key], e)
		}
	})
	l.each(func(s *Sequence, e *Entry) {
		for _, write := range e.Decl.Writes() {
			entries := ordered[entryKey{e.Decl.Pos().File, write.Order}]
			if reason := whyUnreachable(write, entries); reason != "" {
				// A later layer may well have replaced the route that writes.
				problems = append(problems, node.Problem{Pos: write.Pos(), Warning: true, Message: reason, Hint: "this write is never replayed; correct it or remove it"})
			}
			for _, writer := range entries {
				writer.moves = append(writer.moves, move{write.Call, s, e})
			}
		}
	})
	return problems
}

func whyUnreachable(write *config.RecordedWrite, entries []*Entry) string {
	switch {
	case entries == nil:
		return fmt.Sprintf("no replay entry in this file has order %d", write.Order)
	case write.Call > entries[0].Decl.Times:
		return fmt.Sprintf("the entry with order %d has no call %d, since its times is %d", write.Order, write.Call, entries[0].Decl.Times)
	}
	return ""
}

func (l *Links) each(visit func(*Sequence, *Entry)) {
	for _, list := range l.lists {
		for _, s := range list.Sequences {
			for _, e := range s.Entries {
				visit(s, e)
			}
		}
	}
}

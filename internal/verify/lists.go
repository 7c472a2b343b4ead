package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/internal/contract"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

type routeKey struct {
	kind protocol.Kind
	name string
}

// liveLists is what the live side lists, in the form in which it would be recorded.
type liveLists struct {
	entries map[routeKey]protocol.Object
	keys    []routeKey
}

// listsOf fails if an MCP upstream has not given its lists, since all that comes from them would seem to be removed.
func listsOf(table *routes.Table) (liveLists, error) {
	lists := liveLists{entries: map[routeKey]protocol.Object{}}
	if reasons := table.Unreached(); reasons != nil {
		return lists, errors.New(strings.Join(reasons, "; "))
	}
	for _, l := range table.Listings() {
		info := l.Info()
		if to := info.Forward; to != nil && !table.HasCatalog(to.Upstream) {
			return lists, fmt.Errorf("%s %q forwards to upstream %q, which has not given its lists", l.Kind, l.Name, to.Upstream)
		}
		if key := (routeKey{l.Kind, l.Name}); !info.Helper {
			lists.entries[key], _ = protocol.ParseObject(l.WithoutTask().Entry) // the table made it
			lists.keys = append(lists.keys, key)
		}
	}
	return lists, nil
}

func markedReadOnly(entry protocol.Object) bool {
	return entry.Object("annotations").True("readOnlyHint")
}

// compare reports how the lists differ from the recorded ones.
func (live liveLists) compare(recorded []*recordedRoute, table *routes.Table, report *Report) {
	known := map[routeKey]bool{}
	for _, r := range recorded {
		add := func(level Level, message string) {
			report.add(Finding{Level: level, Route: r.Name, Subject: r.subject(), Message: message})
		}
		key := routeKey{r.Kind, r.Name}
		known[key] = true
		switch now := live.entries[key]; {
		case r.Kind != protocol.Resource && table.Lookup(r.Kind, r.Name) == nil:
			add(Drift, "is removed")
		case r.entry == nil:
		case now == nil && r.Kind == protocol.Resource && !r.IsTemplate():
			add(Note, "is no longer listed") // such resources are data, which comes and goes
		case now == nil:
			add(Drift, "is removed")
		default:
			for _, change := range contract.DiffEntry(r.Kind, r.entry, now) {
				add(levelOf(change.Effect == contract.Breaking), change.Detail)
			}
			if markedReadOnly(r.entry) && !markedReadOnly(now) {
				add(Drift, "is no longer marked read-only")
			}
		}
	}
	for _, key := range slices.DeleteFunc(slices.Clone(live.keys), func(key routeKey) bool { return known[key] }) {
		report.add(Finding{Level: Note, Route: key.name, Subject: fmt.Sprintf("%s %q", key.kind, key.name), Message: "is new"})
	}
}

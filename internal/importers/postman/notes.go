package postman

import (
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// note is one kind of thing that is left out or changed, and the names of those that it holds for.
type note struct {
	what  string
	names []string
}

// noteScripts names the scripts around a request, and the variables there that Postman's runner does not read either.
func (im *importer) noteScripts(e *entry) {
	for i, it := range append(slices.Clip(e.parents), e.item) {
		name := fmt.Sprintf("the folder %q", it.Name)
		if i == 0 {
			name = "the collection"
		} else if it == e.item {
			name = e.Name
		}
		if slices.ContainsFunc(it.Event, event.hasCode) {
			im.note("scripts are never run, and are left out", name)
		}
		if i > 0 && len(it.Variable) > 0 {
			im.note("variables outside the collection's own list are left out", name)
		}
	}
}

func (im *importer) note(what, name string) {
	i := slices.IndexFunc(im.notes, func(n *note) bool { return n.what == what })
	if i < 0 {
		i, im.notes = len(im.notes), append(im.notes, &note{what: what})
	}
	if n := im.notes[i]; !slices.Contains(n.names, name) {
		n.names = append(n.names, name)
	}
}

// report gives one warning for each kind of note, and says what each secret is for.
func (im *importer) report() {
	for _, n := range im.notes {
		im.problems.Warnf(node.Pos{}, "", "%s: %s", n.what, im.credentials.redact(strings.Join(n.names, ", ")))
	}
	if uses := im.out.SecretUses(); len(uses) > 0 {
		im.problems.Warnf(node.Pos{}, "", "set these variables:\n  %s", strings.Join(uses, "\n  "))
	}
	im.problems.Warnf(node.Pos{}, "", "credentials that were recognised are not copied, but others may be: read the config before you share it")
}

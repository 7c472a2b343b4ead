package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// callIndent is how far in the keys of a recorded call stand.
const callIndent = 8

// snapshot is the recording at one moment.
type snapshot struct {
	identity routes.Identity
	routes   []recordedRoute
	omitted  []string
}

type recordedRoute struct {
	routeKey
	entry protocol.Raw
	takes []take
}

// snapshot has what is listed now, in its order, and then whatever else was called.
func (r *Recorder) snapshot() *snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &snapshot{identity: r.table.Identity, omitted: slices.Clone(r.omitted)}
	add := func(key routeKey, entry protocol.Raw) {
		route := recordedRoute{routeKey: key, entry: entry}
		if t := r.tracks[key]; t != nil {
			for _, take := range t.takes {
				route.takes = append(route.takes, *take)
			}
		}
		s.routes = append(s.routes, route)
	}
	for _, l := range r.table.Listings() {
		add(routeKey{l.Kind, l.Name}, l.Entry)
	}
	for _, key := range r.called {
		if r.listed[key] == nil {
			add(key, r.tracks[key].entry)
		}
	}
	return s
}

// document is a recording's text as it is put together. Calls are YAML already, so writing again costs little.
type document struct {
	bytes.Buffer
	*scribe
	err error
}

func (s *snapshot) render(scribe *scribe) ([]byte, error) {
	d := &document{scribe: scribe}
	d.WriteString("# Written by mcpproxy serve --record. To replay it: mcpproxy serve -c FILE\n")
	for _, what := range s.omitted {
		fmt.Fprintf(&d.Buffer, "# Left out: %q\n", what)
	}
	fmt.Fprintf(&d.Buffer, "recording: %d\n", config.RecordingFormat)
	d.identity(s.identity)
	for _, kind := range protocol.Kinds() {
		seen := map[string]bool{}
		for _, route := range s.routes {
			if route.name = d.text(route.name); route.kind != kind || seen[route.name] {
				continue
			}
			if len(seen) == 0 {
				fmt.Fprintf(&d.Buffer, "\n%ss:\n", kind)
			}
			seen[route.name] = true
			d.route(route)
		}
	}
	return d.Bytes(), d.err
}

func (d *document) identity(identity routes.Identity) {
	info, _ := protocol.ParseObject(identity.Info) // the table made it
	server := protocol.Object{}.WithText("name", info.Text("name")).WithText("version", info.Text("version")).WithText("instructions", identity.Instructions)
	d.WriteString("\nserver:\n")
	for _, m := range server {
		d.setting(m)
	}
	if len(identity.Extensions) > 0 {
		d.WriteString("\nextensions:\n")
	}
	for _, m := range identity.Extensions {
		d.setting(m)
	}
}

func (d *document) setting(m protocol.Member) {
	if n, err := d.value(m.Value); err != nil {
		fmt.Fprintf(&d.Buffer, "  # Left out of %q: %v\n", d.text(m.Name), err)
	} else {
		d.field(m.Name, escape(n))
	}
}

func (d *document) route(route recordedRoute) {
	decl := &node.Node{Kind: node.Object}
	if route.kind != protocol.Method {
		decl.Fields = append(decl.Fields, node.Field{Key: "listed", Value: d.listed(route)})
	}
	decl.Fields = append(decl.Fields, node.Field{Key: "replay", Value: &node.Node{Kind: node.List}})
	d.field(route.name, decl)
	if len(route.takes) == 0 || d.err != nil {
		return
	}
	d.Truncate(d.Len() - len(" []\n"))
	d.WriteByte('\n')
	for _, take := range route.takes {
		d.indent("      - ", "        ", take.text)
		if take.superseded && take.times > 1 {
			fmt.Fprintf(&d.Buffer, "        times: %d\n", take.times)
		}
	}
}

func (d *document) listed(route recordedRoute) *node.Node {
	if route.entry == nil {
		return node.Of(false, node.Pos{})
	}
	entry, _ := protocol.ParseObject(route.entry) // the table made it
	if route.kind != protocol.Resource {
		entry = entry.Without("name")
	}
	n, err := d.value(entry.Raw())
	if err != nil {
		fmt.Fprintf(&d.Buffer, "  # Left out of what is listed: %v\n", err)
		return &node.Node{Kind: node.Object}
	}
	return n
}

// field writes one key of a top-level section.
func (d *document) field(key string, value *node.Node) {
	text, err := (&node.Node{Kind: node.Object, Fields: []node.Field{{Key: key, Value: value}}}).YAML(0)
	d.err = errors.Join(d.err, err)
	d.indent("  ", "  ", text)
}

func (d *document) indent(first, rest string, text []byte) {
	for line := range bytes.Lines(text) {
		if len(line) > 1 {
			d.WriteString(first)
		}
		d.Write(line)
		first = rest
	}
}

package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// callIndent is how far in the keys of a recorded call stand.
const callIndent = 8

// document is the recording at one moment, and where its text goes.
// Calls are YAML already, so writing again costs little.
type document struct {
	identity routes.Identity
	routes   []recordedRoute
	omitted  []string

	// out keeps its first error, which Flush gives.
	out *bufio.Writer
	redactor
	err error
}

// snapshot has what is listed now, in its order, and then whatever else was called.
func (r *Recorder) snapshot() *document {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := &document{identity: r.table.Identity, omitted: slices.Clone(r.omitted), redactor: redactor{masker: r.opts.Masker}}
	add := func(key routeKey, entry protocol.Raw, searchable bool) {
		route := recordedRoute{routeKey: key, entry: entry, searchable: searchable}
		if called := r.routes[key]; called != nil {
			for _, reply := range called.replies {
				copied := *reply
				route.replies = append(route.replies, &copied)
			}
		}
		d.routes = append(d.routes, route)
	}
	for _, l := range r.listings {
		add(routeKey{l.Kind, l.Name}, l.Entry, l.Searchable())
	}
	for _, route := range r.called {
		if r.listed[route.routeKey] == nil {
			add(route.routeKey, route.entry, false)
		}
	}
	return d
}

func (d *document) render(out io.Writer) error {
	d.out = bufio.NewWriterSize(out, 64<<10)
	d.printf("# Written by mcpproxy serve --record. To replay it: mcpproxy serve -c FILE\n")
	for _, what := range d.omitted {
		d.printf("# Left out: %q\n", what)
	}
	d.printf("recording: %d\n", config.RecordingFormat)
	d.writeIdentity()
	for _, kind := range protocol.Kinds() {
		seen := map[string]bool{}
		for _, route := range d.routes {
			route.name = d.maskText(route.name)
			if route.kind != kind || seen[route.name] {
				continue
			}
			if len(seen) == 0 {
				d.printf("\n%ss:\n", kind)
			}
			seen[route.name] = true
			d.writeRoute(route)
		}
	}
	return errors.Join(d.err, d.out.Flush())
}

func (d *document) writeIdentity() {
	info, _ := protocol.ParseObject(d.identity.Info) // the table made it
	server := protocol.Object{}.WithText("name", info.Text("name")).WithText("version", info.Text("version"))
	d.printf("\nserver:\n")
	d.writeSettings(server.WithText("instructions", d.identity.Instructions))
	if len(d.identity.Extensions) > 0 {
		d.printf("\nextensions:\n")
		d.writeSettings(d.identity.Extensions)
	}
}

func (d *document) writeSettings(settings protocol.Object) {
	for _, m := range settings {
		n, err := d.redacted(m.Value)
		if err != nil {
			d.printf("  # Left out of %q: %v\n", d.maskText(m.Name), err)
			continue
		}
		// In a setting, "${" would be evaluated, or taken for a shell variable.
		n.Walk(func(part *node.Node) { part.Text = strings.ReplaceAll(part.Text, "${", `${{ "${" }}`) })
		d.indent("  ", d.field(m.Name, n))
	}
}

func (d *document) writeRoute(route recordedRoute) {
	decl := &node.Node{Kind: node.Object}
	if route.kind != protocol.Method || route.entry != nil {
		decl.Fields = append(decl.Fields, node.Field{Key: "listed", Value: d.listed(route)})
	}
	if route.searchable {
		decl.Fields = append(decl.Fields, node.Field{Key: "search", Value: node.Of(true, node.Pos{})})
	}
	decl.Fields = append(decl.Fields, node.Field{Key: "replay", Value: &node.Node{Kind: node.List}})
	text := d.field(route.name, decl)
	if len(route.replies) > 0 {
		text = append(bytes.TrimSuffix(text, []byte(" []\n")), '\n')
	}
	d.indent("  ", text)
	for _, reply := range route.replies {
		d.printf("      - order: %d\n", reply.order)
		if reply.causes != "" {
			d.printf("        %s\n", reply.causes)
		}
		d.indent("        ", reply.text)
		if reply.counted && reply.times > 1 {
			d.printf("        times: %d\n", reply.times)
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
	n, err := d.redacted(entry.Raw())
	if err != nil {
		d.printf("  # Left out of what is listed: %v\n", err)
		return &node.Node{Kind: node.Object}
	}
	return n
}

// field gives the text of one key of a top-level section.
func (d *document) field(key string, value *node.Node) []byte {
	text, err := (&node.Node{Kind: node.Object, Fields: []node.Field{{Key: key, Value: value}}}).YAML(0)
	d.err = errors.Join(d.err, err)
	return text
}

func (d *document) printf(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format, args...) }

func (d *document) indent(spaces string, text []byte) {
	for line := range bytes.Lines(text) {
		if len(line) > 1 {
			_, _ = d.out.WriteString(spaces)
		}
		_, _ = d.out.Write(line)
	}
}

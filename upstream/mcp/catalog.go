package mcp

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

const maxMirroredTools = 10_000

// catalog is what a server offers, as it was last read.
type catalog struct {
	client   *Client
	onChange func()
	// current is nil until the server has been reached.
	current atomic.Pointer[upstream.Catalog]
	// failure is why it could last not be read, however long ago, or nil.
	failure atomic.Pointer[string]
	// mirrors has, by tool, the arguments that it wants repeated in headers. It is nil until tools have been listed.
	mirrors atomic.Pointer[map[string][]protocol.Mirror]
	// stale is raised when the server announces that a list has changed. announced keeps the methods of those
	// notifications until the next refresh.
	stale     wait.Signal
	announced sync.Map
}

// listing is one of the protocol's lists: its method, the field that holds it, the field that names each entry,
// and the notification of its change.
type listing struct {
	method, field, name, changed string
	// in gives its place in a catalogue.
	in func(*upstream.Catalog) *[]protocol.Object
}

// listings gives all four, that of tools first.
func listings() []listing {
	return []listing{
		{protocol.MethodListTools, "tools", "name", protocol.NoteToolsChanged, func(c *upstream.Catalog) *[]protocol.Object { return &c.Tools }},
		{protocol.MethodListPrompts, "prompts", "name", protocol.NotePromptsChanged, func(c *upstream.Catalog) *[]protocol.Object { return &c.Prompts }},
		{protocol.MethodListResources, "resources", "uri", protocol.NoteResourcesChanged, func(c *upstream.Catalog) *[]protocol.Object { return &c.Resources }},
		{protocol.MethodListTemplates, "resourceTemplates", "uriTemplate", protocol.NoteResourcesChanged, func(c *upstream.Catalog) *[]protocol.Object { return &c.Templates }},
	}
}

// readsCatalog reports whether a method gives a part of a catalogue. A server asks no question in those.
func readsCatalog(method string) bool {
	switch method {
	case protocol.MethodDiscover, protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		return true
	}
	return false
}

func (l listing) declaredIn(capabilities protocol.Object) bool {
	capability, _, _ := strings.Cut(l.method, "/")
	return capabilities.Get(capability) != nil
}

// describe gives a catalogue with no lists yet, from the result of a handshake or of server/discover.
func describe(about *upstream.Result, revision protocol.Revision) *upstream.Catalog {
	capabilities := about.Fields.Object("capabilities")
	return &upstream.Catalog{
		Capabilities: capabilities, Extensions: capabilities.Object("extensions").Without(protocol.TasksExtension),
		HasResources: capabilities.Get("resources") != nil, Completes: capabilities.Get("completions") != nil || revision < protocol.Rev20250326,
		HasTasks:     revision.Modern() && capabilities.Object("extensions").Get(protocol.TasksExtension) != nil,
		Instructions: about.Fields.Text("instructions"), Display: displayOf(about),
	}
}

// Catalog implements upstream.MCPService.
func (c *Client) Catalog() *upstream.Catalog { return c.catalog.current.Load() }

func (cat *catalog) mirrorsOf(call *upstream.Call) []protocol.Mirror {
	if byTool := cat.mirrors.Load(); byTool != nil && len(*byTool) > 0 && call.Method == protocol.MethodCallTool {
		return (*byTool)[call.Params.Text("name")]
	}
	return nil
}

// refresh reads the whole catalogue and publishes it if it has changed.
func (cat *catalog) refresh(ctx context.Context, s *session, header http.Header, about *upstream.Result) error {
	old, fresh := cmp.Or(cat.current.Load(), &upstream.Catalog{}), describe(about, s.revision)
	// unseen has the changes that were announced, and that the lists turn out not to show.
	unseen := map[string]bool{}
	for _, l := range listings() {
		if !l.declaredIn(fresh.Capabilities) {
			continue
		}
		if _, announced := cat.announced.LoadAndDelete(l.changed); announced {
			unseen[l.changed] = true
		}
		err := cat.read(ctx, s, &upstream.Call{Header: header, Client: cat.client.sharedListsClient()}, l, fresh)
		switch code, answered := codeOf(err); {
		case err == nil, code == protocol.CodeMethodNotFound: // some servers declare what they do not list
		case answered && l.method != protocol.MethodListTools:
			cat.client.log.Warn("the upstream refused a list, so its last good one stays", zap.String("method", l.method), zap.Int("code", code))
			*l.in(fresh) = *l.in(old)
		default:
			return err
		}
		if !reflect.DeepEqual(*l.in(fresh), *l.in(old)) {
			delete(unseen, l.changed)
		}
	}
	for method := range unseen {
		cat.client.onNotice(upstream.Notice{Method: method})
	}
	if !reflect.DeepEqual(fresh, cat.current.Load()) {
		cat.current.Store(fresh)
		cat.onChange()
	}
	return nil
}

// read puts a list into a catalogue, as the client of a call gets it. Of tools it notes which arguments go in headers.
func (cat *catalog) read(ctx context.Context, s *session, as *upstream.Call, l listing, into *upstream.Catalog) error {
	ttl := protocol.MaxTTL
	entries, err := cat.client.readPages(ctx, l, func(params protocol.Object) (*upstream.Result, error) {
		call := &upstream.Call{Method: l.method, Params: params, Header: as.Header, Client: as.Client}
		page, err := wait.Within(ctx, cat.client.timeout(), s.prepare(call, true).run)
		if err == nil {
			ttl = min(ttl, protocol.TTL(page.Fields))
		}
		return page, err
	})
	if err != nil {
		return err
	}
	*l.in(into) = entries
	if into.TTL[l.method] != ttl {
		ttls := map[string]time.Duration{} // into may share its own with another catalogue
		maps.Copy(ttls, into.TTL)
		ttls[l.method] = ttl
		into.TTL = ttls
	}
	if l.method == protocol.MethodListTools {
		cat.noteMirrors(entries)
		cat.client.taskTools.note(entries)
	}
	return nil
}

// noteMirrors replaces what is known of these tools. It keeps the rest, up to a limit, since other clients may be shown them.
func (cat *catalog) noteMirrors(tools []protocol.Object) {
	byTool := map[string][]protocol.Mirror{}
	if known := cat.mirrors.Load(); known != nil && len(*known) <= maxMirroredTools {
		maps.Copy(byTool, *known)
	}
	for _, tool := range tools {
		delete(byTool, tool.Text("name"))
	}
	maps.Copy(byTool, findMirrors(tools))
	cat.mirrors.Store(&byTool)
}

// findMirrors gives the arguments that each tool wants repeated in headers.
func findMirrors(tools []protocol.Object) map[string][]protocol.Mirror {
	byTool := map[string][]protocol.Mirror{}
	for _, tool := range tools {
		if mirrors, err := protocol.FindMirrors(tool.Get("inputSchema")); err == nil && mirrors != nil {
			byTool[tool.Text("name")] = mirrors
		}
	}
	return byTool
}

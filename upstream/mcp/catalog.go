package mcp

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// catalog is what a server offers, as it was last read.
type catalog struct {
	client   *Client
	onChange func()
	// current is nil until the server has been reached.
	current atomic.Pointer[upstream.Catalog]
	// mirrors has, by tool, the arguments that it wants repeated in headers. It is nil until tools have been listed.
	mirrors atomic.Pointer[map[string][]protocol.Mirror]
	// stale is raised when the server announces that a list has changed. announced keeps the methods of those
	// notifications until the next refresh.
	stale     wait.Signal
	announced sync.Map
}

// listing is one of the protocol's lists: its method, the field that holds it, the field that names each entry,
// and the notification of its change.
type listing struct{ method, field, name, changed string }

var toolListing = listing{protocol.MethodListTools, "tools", "name", protocol.NoteToolsChanged}

// Catalog implements upstream.MCPService.
func (c *Client) Catalog() *upstream.Catalog { return c.catalog.current.Load() }

func (cat *catalog) mirrorsOf(call *upstream.Call) []protocol.Mirror {
	if byTool := cat.mirrors.Load(); byTool != nil && len(*byTool) > 0 && call.Method == protocol.MethodCallTool {
		return (*byTool)[call.Params.Text("name")]
	}
	return nil
}

// refresh reads the whole catalogue and publishes it if it has changed.
func (cat *catalog) refresh(ctx context.Context, s *session, header http.Header, capabilities protocol.Object) (err error) {
	old := cmp.Or(cat.current.Load(), &upstream.Catalog{})
	fresh := &upstream.Catalog{
		Extensions:   capabilities.Object("extensions").Without(protocol.TasksExtension),
		HasTasks:     s.revision.Modern() && capabilities.Object("extensions").Get(protocol.TasksExtension) != nil,
		HasResources: capabilities.Get("resources") != nil, Completes: capabilities.Get("completions") != nil || s.revision < protocol.Rev20250326,
	}
	// unseen has the changes that were announced, and that the lists turn out not to show.
	unseen := map[string]bool{}
	for _, l := range []struct {
		listing
		into *[]protocol.Object
		old  []protocol.Object
	}{
		{toolListing, &fresh.Tools, old.Tools},
		{listing{protocol.MethodListPrompts, "prompts", "name", protocol.NotePromptsChanged}, &fresh.Prompts, old.Prompts},
		{listing{protocol.MethodListResources, "resources", "uri", protocol.NoteResourcesChanged}, &fresh.Resources, old.Resources},
		{listing{protocol.MethodListTemplates, "resourceTemplates", "uriTemplate", protocol.NoteResourcesChanged}, &fresh.Templates, old.Templates},
	} {
		if capability, _, _ := strings.Cut(l.method, "/"); capabilities.Get(capability) == nil {
			continue
		}
		if _, announced := cat.announced.LoadAndDelete(l.changed); announced {
			unseen[l.changed] = true
		}
		*l.into, err = cat.list(ctx, s, header, l.listing)
		switch code, answered := codeOf(err); {
		case err == nil, code == protocol.CodeMethodNotFound: // some servers declare what they do not list
		case answered && l.method != protocol.MethodListTools:
			cat.client.log.Warn("the upstream refused a list, so its last good one stays", zap.String("method", l.method), zap.Int("code", code))
			*l.into = l.old
		default:
			return err
		}
		if !reflect.DeepEqual(*l.into, l.old) {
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

// list reads a whole list. Of tools it notes which arguments go in headers.
func (cat *catalog) list(ctx context.Context, s *session, header http.Header, l listing) ([]protocol.Object, error) {
	entries, err := s.readPages(ctx, header, l)
	if err == nil && l.method == protocol.MethodListTools {
		cat.mirrors.Store(new(findMirrors(entries)))
		cat.client.taskTools.note(entries)
	}
	return entries, err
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

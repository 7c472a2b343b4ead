package upstream

import (
	"context"
	"fmt"
	"net/http"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// listing is one of the protocol's lists: its method, the field that holds it, the field that names each entry,
// and the notification of its change.
type listing struct{ method, field, name, changed string }

func toolListing() listing {
	return listing{protocol.MethodListTools, "tools", "name", protocol.NoteToolsChanged}
}

// list reads every page, up to the size limit of one reply. Of tools it notes which arguments go in headers.
func (c *mcpClient) list(ctx context.Context, s *session, header http.Header, l listing) ([]protocol.Object, error) {
	var entries []protocol.Object
	var params protocol.Object
	size := 0
	for range maxPages {
		page, err := within(ctx, c.timeout(), s.prepare(&Call{Method: l.method, Params: params, Header: header}, true).run)
		if err != nil {
			return nil, err
		}
		if size += page.Fields.Size(); int64(size) > c.maxResponse {
			return nil, BadReply(0, fmt.Sprintf("lists more than %d bytes of %s (server.limits.response_bytes)", c.maxResponse, l.field), nil)
		}
		for _, raw := range page.Fields.List(l.field) {
			if entry, _ := protocol.ParseObject(raw); entry.Text(l.name) != "" {
				entries = append(entries, entry)
			} else {
				c.log.Debug("left out an upstream's entry that has no name", zap.String("method", l.method))
			}
		}
		// Some servers send an empty cursor on their last page.
		cursor := page.Fields.Text("nextCursor")
		if cursor == "" {
			if l.method == protocol.MethodListTools {
				c.mirrors.Store(new(findMirrors(entries)))
			}
			return entries, nil
		}
		params = protocol.Object{}.WithText("cursor", cursor)
	}
	return nil, BadReply(0, fmt.Sprintf("lists its %s in more than %d pages", l.field, maxPages), nil)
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

package upstream

import (
	"context"
	"time"

	"mcpproxy/internal/protocol"
)

// Lister reads what an MCP server offers to one client, where that may differ from its shared Catalog.
type Lister interface {
	// ReadCatalog reads the catalogue as the client of a call, of which it needs the headers, owner and client.
	// Given that client's last catalogue, it reads again only the list that call.Method names.
	ReadCatalog(ctx context.Context, call *Call, last *Catalog) (*Catalog, error)
	// CatalogFor gives the catalogue for all clients that take the same questions as this one: sampling, elicitation and
	// roots. It is nil if that is the shared one, or is not known. The same pointer comes back until the content changes.
	CatalogFor(client protocol.Client) *Catalog
	// AwaitCatalogFor brings that up to date. It returns at the latest when the read has taken longer than limit.
	AwaitCatalogFor(ctx context.Context, client protocol.Client, limit time.Duration)
	// OwnChanges counts the list changes that the server has announced on an owner's own sessions. It is zero while there
	// have been none, and again once the session has ended. It never waits.
	OwnChanges(owner Owner) int64
}

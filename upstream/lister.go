package upstream

import "context"

// Lister reads what an MCP server offers to one client, where that may differ from its shared Catalog.
type Lister interface {
	// ReadCatalog reads the catalogue as the client of a call, of which it needs the headers, owner and client.
	// Given that client's last catalogue, it reads again only the list that call.Method names.
	ReadCatalog(ctx context.Context, call *Call, last *Catalog) (*Catalog, error)
	// OwnChanges counts the list changes that the server has announced on an owner's own sessions. It is zero while there
	// have been none, and again once the session has ended. It never waits.
	OwnChanges(owner Owner) int64
}

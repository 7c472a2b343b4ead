package routes

import (
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// These are the engine's types that a user of a Table handles.
type (
	// Request is a call from a client of any era.
	Request = engine.Request
	// Caller is who authenticated.
	Caller = engine.Caller
	// Peer is the way back to the client while its call runs.
	Peer = engine.Peer
	// Result is a protocol result.
	Result = engine.Result
	// Change is a notice for subscribers.
	Change = engine.Change
	// Owner is whom the things belong to that upstreams remember.
	Owner = upstream.Owner
)

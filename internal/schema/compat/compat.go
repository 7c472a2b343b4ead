// Package compat compares two versions of a schema, and lists the changes that could break a client.
package compat

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Narrowings lists the ways in which the published schema after refuses params that before accepts.
func Narrowings(before, after protocol.Raw) []schema.Violation {
	return schema.Narrowings(before, after)
}

// Weakenings lists what a reader of results could rely on under the published schema before, and can't under after.
func Weakenings(before, after protocol.Raw) []schema.Violation {
	return schema.Weakenings(before, after)
}

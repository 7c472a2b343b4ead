package schema

import "mcpproxy/internal/protocol"

// Bundled gives the schema in one form, however it was written: 2020-12, with no ids or anchors, and with every
// $ref naming a member of the root's $defs.
func (s *Schema) Bundled() protocol.Object {
	b := newBundle(s.root, false)
	b.dialect, b.declared = draft2020, false
	return b.complete(b.root(s.root))
}

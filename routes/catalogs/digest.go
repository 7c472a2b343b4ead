package catalogs

import (
	"maps"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// digest is equal for two catalogues with the same content.
func (s *Set) digest(c *upstream.Catalog) string {
	digest, known := s.digests.Get(c)
	if !known {
		digest = digestOf(c)
		s.digests.Add(c, digest)
	}
	return digest
}

func digestOf(c *upstream.Catalog) string {
	parts := [][]byte{c.Capabilities.Raw(), []byte(c.Instructions), c.Display.Raw(), strconv.AppendBool(nil, c.Completes)}
	for i, entries := range [][]protocol.Object{c.Tools, c.Prompts, c.Resources, c.Templates} {
		parts = append(parts, []byte(strconv.Itoa(i)))
		for _, entry := range entries {
			parts = append(parts, entry.Raw())
		}
	}
	for _, method := range slices.Sorted(maps.Keys(c.TTL)) {
		parts = append(parts, []byte(method+c.TTL[method].String()))
	}
	return template.Digest(parts...)
}

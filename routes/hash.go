package routes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

// hash names one version of a route: what was written, and what that reads from elsewhere in the config.
func (c *compiler) hash(route *Route) string {
	written := route.Decl.Node.JSON()
	parts := [][]byte{written}
	// A word that only looks like a use costs no more than a hash that changes too often.
	for _, section := range []string{"data", "schemas"} {
		if bytes.Contains(written, []byte(section)) {
			parts = append(parts, c.sectionDigest(section))
		}
	}
	for _, path := range route.body.reads.files {
		parts = append(parts, []byte(c.cfg.Constants.Sources.Digest(path)))
	}
	for _, s := range route.body.services {
		parts = append(parts, []byte(s.hash))
	}
	return digest(parts...)
}

func digest(parts ...[]byte) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(part)
		sum.Write([]byte{0})
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func (c *compiler) sectionDigest(section string) []byte {
	if c.digests[section] == nil {
		entries := c.cfg.Schemas
		if section == "data" {
			entries = c.cfg.Data
		}
		c.digests[section] = []byte(digest(mapJSON(entries).Raw()))
	}
	return c.digests[section]
}

func mapJSON(entries config.Map[*config.Node]) protocol.Object {
	object := make(protocol.Object, len(entries))
	for i, e := range entries {
		if object[i] = (protocol.Member{Name: e.Key, Value: e.Value.JSON()}); e.Value == nil {
			object[i].Value = protocol.Raw("null")
		}
	}
	return object
}

// Change is a notice for subscribers: that a list has changed, or the resource at URI.
type Change struct{ Method, URI string }

// Differs reports whether a client of an older table needs a notice.
func (t *Table) Differs(old *Table, change Change) bool {
	if change.Method == protocol.NoteResourceUpdated {
		now, _ := t.resource(change.URI)
		before, _ := old.resource(change.URI)
		return (now == nil) != (before == nil) || now != nil && now.hash != before.hash
	}
	for method, now := range t.lists {
		same := func(a, b protocol.Raw) bool { return bytes.Equal(a, b) }
		if now.changed == change.Method && !slices.EqualFunc(now.entries, old.lists[method].entries, same) {
			return true
		}
	}
	return false
}

// ListChanges are the notices that say that a list has changed.
func ListChanges() []Change {
	return []Change{{Method: protocol.NoteToolsChanged}, {Method: protocol.NotePromptsChanged}, {Method: protocol.NoteResourcesChanged}}
}

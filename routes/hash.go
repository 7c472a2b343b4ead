package routes

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// hash names one version of a route: what was written, and what that reads from elsewhere in the config.
func (c *compiler) hash(route *Route) string {
	written := route.Decl.Node.JSON()
	live, mock := cmp.Or(route.body, &body{}), cmp.Or(route.mock, &body{})
	files := slices.Concat(live.reads.files, mock.reads.files)
	for _, s := range live.services {
		written, files = append(append(written, s.hash...), s.decl.Node.JSON()...), append(files, s.reads.files...)
	}
	parts := [][]byte{written}
	// A word that only looks like a use costs no more than a hash that changes too often.
	if bytes.Contains(written, []byte("data")) {
		parts = append(parts, c.dataDigest())
	}
	for _, rules := range []*schema.Schema{route.Params, route.Result} {
		if rules != nil {
			parts = append(parts, rules.Published())
		}
	}
	for _, path := range files {
		parts = append(parts, []byte(c.cfg.Constants.Sources.Digest(path)))
	}
	for _, path := range live.reads.paths {
		if path[0] == "secrets" {
			parts = append(parts, []byte(c.cfg.Constants.Secrets[path[1]]))
		}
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

func mapJSON(entries config.Map[*config.Node]) protocol.Object {
	object := make(protocol.Object, len(entries))
	for i, e := range entries {
		if object[i] = (protocol.Member{Name: e.Key, Value: e.Value.JSON()}); e.Value == nil {
			object[i].Value = protocol.Raw("null")
		}
	}
	return object
}

package routes

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// hash names one version of a route.
func (c *compiler) hash(route *Route) string {
	live, mock := cmp.Or(route.body, &body{}), cmp.Or(route.mock, &body{})
	parts := [][]byte{[]byte(c.version(route.Decl.Node.JSON(), slices.Concat(live.reads.files, mock.reads.files), live.services...)), live.operations}
	for _, rules := range []*schema.Schema{route.Params, route.Result} {
		if rules != nil {
			parts = append(parts, rules.Published())
		}
	}
	return digest(parts...)
}

// literalName matches, in JSON text, what follows env or secrets. Each is read by one literal name.
const literalName = `(?:[\s?.]|\\[nt])*(?:(\w+)|\[\s*\\?["'` + "`" + `]([^"'\\` + "`" + `]+))`

var envUse, secretUse = regexp.MustCompile("env" + literalName), regexp.MustCompile("secrets" + literalName)

// version changes with a part of the config, and with the variables, secrets, data, files and upstreams that it uses.
// A word that only looks like a use costs no more than a version that changes too often.
func (c *compiler) version(written []byte, files []string, services ...*service) string {
	parts, constants := [][]byte{written}, c.cfg.Constants
	for _, use := range envUse.FindAllSubmatch(written, -1) {
		value, set := constants.Getenv(string(use[1]) + string(use[2]))
		parts = append(parts, strconv.AppendBool([]byte(value), set))
	}
	for _, use := range secretUse.FindAllSubmatch(written, -1) {
		parts = append(parts, []byte(constants.Secrets[string(use[1])+string(use[2])]))
	}
	if bytes.Contains(written, []byte("data")) {
		parts = append(parts, c.dataDigest())
	}
	for _, path := range files {
		parts = append(parts, []byte(constants.Sources.Digest(path)))
	}
	for _, s := range services {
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

func mapJSON(entries config.Map[*node.Node]) protocol.Object {
	object := make(protocol.Object, len(entries))
	for i, e := range entries {
		object[i] = (protocol.Member{Name: e.Key, Value: e.Value.JSON()})
		if e.Value == nil {
			object[i].Value = protocol.Raw("null")
		}
	}
	return object
}

package config

import (
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

const standInSuffix = ".stand-in-for-unset-value.invalid"

// standIn gives the text that takes the place of a variable or a secret. It passes for a URL, a header or a key.
func standIn(name string) string {
	return "https://" + notAlphanumeric.ReplaceAllString(strings.ToLower(name), "-") + standInSuffix
}

// withoutDeployment gives a config less what differs between the machines that run it and means nothing to a
// client. Each secret becomes a variable, which it adds to env.
func withoutDeployment(root *node.Node, env map[string]string) *node.Node {
	return rewrite(root, func(f node.Field) *node.Node {
		switch f.Key {
		case "auth":
			// Clients need to know only that there is some.
			if f.Value.Kind != node.Object {
				return nil
			}
			return node.Of(map[string]any{"api_keys": map[string]any{"caller": standIn("key")}}, f.Value.Pos)
		case "store", "admin", "log", "tracing", "tests":
			return nil
		case "server":
			return without(f.Value, "listen", "public_url", "tls", "secret_key", "allowed_hosts", "allowed_origins", "drain_delay")
		case "upstreams":
			return rewrite(f.Value, func(upstream node.Field) *node.Node { return without(upstream.Value, "tls") })
		case "secrets":
			return rewrite(f.Value, func(secret node.Field) *node.Node { return standInSecret(secret, env) })
		}
		return f.Value
	})
}

// standInSecret gives a secret that reads a variable with a stand-in, which it adds to env.
func standInSecret(secret node.Field, env map[string]string) *node.Node {
	name := "secrets." + secret.Key
	env[name] = standIn(name)
	return node.Of(map[string]any{"env": name}, secret.Value.Pos)
}

func without(n *node.Node, keys ...string) *node.Node {
	return rewrite(n, func(f node.Field) *node.Node {
		if slices.Contains(keys, f.Key) {
			return nil
		}
		return f.Value
	})
}

// rewrite copies a map with the values that change gives, and leaves out those that are nil.
func rewrite(n *node.Node, change func(node.Field) *node.Node) *node.Node {
	out := *n
	out.Fields = nil
	for _, f := range n.Fields {
		if f.Value = change(f); f.Value != nil {
			out.Fields = append(out.Fields, f)
		}
	}
	return &out
}

package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// Parts is a set of the parts of a config that may read secrets.
type Parts int

// The parts of a config.
const (
	// Outbound is upstreams, and the steps that call them.
	Outbound Parts = 1 << iota
	// Inbound is what checks a request over HTTP: auth, and the secrets of webhooks.
	Inbound
	// Deployment is server, store, admin and tracing.
	Deployment

	AllParts = Outbound | Inbound | Deployment
)

// partAt gives the part that the keys leading to a value put it in.
func partAt(path ...string) Parts {
	switch {
	case path[0] == "auth", path[0] == "triggers" && len(path) > 2 && path[2] == "webhook":
		return Inbound
	case slices.Contains([]string{"server", "store", "admin", "tracing"}, path[0]):
		return Deployment
	}
	return Outbound
}

// StandInFor gives the function that values an unset variable in a part, or nil if one is an error there.
func (c *Constants) StandInFor(part Parts) func(name string) string {
	if c.unused&part != 0 {
		return standIn
	}
	return c.StandIn
}

// withoutUnused gives a config that needs nothing which only its unused parts read. Each such secret that is not there
// becomes a variable, which it adds to env.
func (c *Constants) withoutUnused(root *node.Node, env map[string]string) *node.Node {
	if c.unused == 0 {
		return root
	}
	needed := c.neededSecrets(root)
	return rewrite(root, func(f node.Field) *node.Node {
		switch {
		case f.Key == "secrets":
			return rewrite(f.Value, func(secret node.Field) *node.Node {
				if needed[secret.Key] || !c.isUnset(secret.Value) {
					return secret.Value
				}
				return standInSecret(secret, env)
			})
		case c.unused&partAt(f.Key) == 0:
		case f.Key == "upstreams":
			return rewrite(f.Value, func(upstream node.Field) *node.Node { return without(upstream.Value, "tls") })
		case f.Key == "server":
			return without(f.Value, "tls")
		case partAt(f.Key) == Deployment:
			return nil
		}
		return f.Value
	})
}

// neededSecrets names those that the parts in use read.
func (c *Constants) neededSecrets(root *node.Node) map[string]bool {
	needed := map[string]bool{}
	var visit func(n *node.Node, path []string)
	visit = func(n *node.Node, path []string) {
		if len(path) < 3 && n.Kind == node.Object {
			for _, f := range n.Fields {
				visit(f.Value, append(slices.Clip(path), f.Key))
			}
		} else if c.unused&partAt(path...) == 0 {
			n.Walk(func(value *node.Node) {
				if !strings.Contains(value.Text, node.Marker) {
					return
				}
				for _, m := range constantReference.FindAllStringSubmatch(value.Text, -1) {
					needed[m[2]+m[3]] = needed[m[2]+m[3]] || m[1] == "secrets"
				}
			})
		}
	}
	visit(root, nil)
	return needed
}

// isUnset reports whether a secret, as it is written, names a variable or a file that is not there.
func (c *Constants) isUnset(secret *node.Node) bool {
	if file := secret.Get("file"); file != nil {
		_, err := os.Stat(c.Resolve(file.Pos, file.Text))
		return err != nil && !strings.Contains(file.Text, node.Marker)
	}
	variable := secret.Get("env")
	if variable == nil || secret.Get("placeholder") != nil || strings.Contains(variable.Text, node.Marker) {
		return false
	}
	value, _ := c.Getenv(variable.Text)
	return value == ""
}

// givenStandIn names a param of the pack that an expression reads and that holds a stand-in, or gives "".
// Anyone could guess a stand-in, so it must never guard a webhook.
func (c *Constants) givenStandIn(expression string) string {
	for name, value := range c.With {
		if strings.Contains(expression, name) && strings.Contains(fmt.Sprint(value), standInSuffix) {
			return name
		}
	}
	return ""
}

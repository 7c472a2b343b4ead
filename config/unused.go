package config

import (
	"errors"
	"io/fs"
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
	case len(path) == 0:
	case path[0] == "auth", path[0] == "triggers" && len(path) > 2 && path[2] == "webhook":
		return Inbound
	case slices.Contains([]string{"server", "store", "admin", "tracing"}, path[0]):
		return Deployment
	}
	return Outbound
}

// StandInFor gives the function that makes a stand-in for what is unset, or nil if to read that is an error in this part.
func (c *Constants) StandInFor(part Parts) func(name string) string {
	if c.unused&part != 0 {
		return standIn
	}
	return c.StandIn
}

// withoutUnused gives a config that needs nothing which only its unused parts read. Each secret that is not there goes into
// Unset, and becomes a variable that it adds to env.
func (c *Constants) withoutUnused(root *node.Node, env map[string]string) *node.Node {
	if c.unused == 0 {
		return root
	}
	return rewrite(root, func(f node.Field) *node.Node {
		switch {
		case f.Key == "secrets":
			return rewrite(f.Value, func(secret node.Field) *node.Node {
				why := c.whyUnset(secret.Value)
				if why == "" {
					return secret.Value
				}
				c.Unset["secrets."+secret.Key] = why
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

// whyUnset says which variable or file a secret, as it is written, lacks. It gives "" if it lacks none.
func (c *Constants) whyUnset(secret *node.Node) string {
	file, variable := secret.Get("file"), secret.Get("env")
	switch {
	case file != nil && !strings.Contains(file.Text, node.Marker):
		if _, err := os.Stat(c.Resolve(file.Pos, file.Text)); errors.Is(err, fs.ErrNotExist) {
			return "there is no file " + file.Text
		}
	case variable != nil && secret.Get("placeholder") == nil && !strings.Contains(variable.Text, node.Marker):
		if value, _ := c.Getenv(variable.Text); value == "" {
			return "the variable " + variable.Text + " is not set, or is empty"
		}
	}
	return ""
}

// evalSetting evaluates n, and reports whether its value was made from a stand-in.
func (d *decoder) evalSetting(n *node.Node, secrets bool) (value any, stoodIn bool, err error) {
	c := d.constants
	defer func(outer func(string) string) { c.StandIn = outer }(c.StandIn)
	if standIn := c.StandInFor(d.part()); secrets && standIn != nil {
		c.StandIn = func(name string) string {
			stoodIn = true
			return standIn(name)
		}
	}
	value, err = d.eval(n.Text, n.Pos, c, secrets)
	return value, stoodIn, err
}

// part gives the one that the value being decoded is in.
func (d *decoder) part() Parts {
	var path []string
	for _, p := range d.pathParts[1:] {
		path = append(path, p.name)
	}
	return partAt(path...)
}

package config

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config/node"
)

var constantReference = regexp.MustCompile(`\b(secrets|data)(?:\??\.(\w+)|\[["']([^"']*))`)

// evaluate returns n, or the value of its expressions if it is a string with any. It returns nil on failure.
func (d *decoder) evaluate(n *node.Node) *node.Node {
	if n.Flawed && n.Kind < node.List {
		return nil
	}
	if n.Kind != node.String || n.Final || !strings.Contains(n.Text, node.Marker) {
		return n
	}
	if d.eval == nil {
		d.failf(n.Pos, "", "%s: expressions are not available here", d.path())
		return nil
	}
	for _, m := range constantReference.FindAllStringSubmatch(n.Text, -1) {
		if d.unavailable[m[1]+"."+m[2]+m[3]] {
			d.errors++
			return nil
		}
	}
	secrets := slices.Contains([]string{"server", "upstreams", "auth", "store", "admin", "tracing", "use"}, d.section()) ||
		d.section() == "triggers" && len(d.pathParts) > 3 && d.pathParts[3].name == "webhook"
	value, stoodIn, err := d.evalSetting(n, secrets)
	if err != nil {
		pos, hint := n.Pos, ""
		var placed interface{ Offset() int }
		if errors.As(err, &placed) {
			pos = n.PosAt(placed.Offset())
		}
		var hinted interface{ Hint() string }
		if errors.As(err, &hinted) {
			hint = hinted.Hint()
		}
		d.failf(pos, hint, "%s: %v", d.path(), err)
		return nil
	}
	if !d.countParts(value) {
		d.failf(n.Pos, "look for entries that each repeat the one before", "%s: the values that expressions give at load have over %d parts", d.path(), maxComputed)
		return nil
	}
	result := node.Of(value, n.Pos)
	d.constants.settings[n] = result
	secret := secrets && slices.ContainsFunc(append([]string{"secrets"}, d.constants.SecretWith...), func(name string) bool { return strings.Contains(n.Text, name) })
	result.Walk(func(part *node.Node) { part.Final, part.Loose, part.Secret, part.StandIn = true, true, secret, stoodIn })
	return result
}

// maxComputed stops values that double each other, which cost nothing until they are copied into nodes.
const maxComputed = 4_000_000

// countParts adds the parts of v to d.computed, and reports whether that is still within the limit.
func (d *decoder) countParts(v any) bool {
	d.computed++
	if d.computed > maxComputed {
		return false
	}
	switch v := v.(type) {
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !d.countParts(item) })
	case map[string]any:
		for _, item := range v {
			if !d.countParts(item) {
				return false
			}
		}
	}
	return true
}

// evaluateAll returns a copy of n in which every expression is replaced by its value, or by null if it fails.
func (d *decoder) evaluateAll(n *node.Node) *node.Node {
	if n.Kind < node.List {
		if value := d.evaluate(n); value != nil {
			return value
		}
		return &node.Node{Pos: n.Pos}
	}
	out := *n
	out.Items, out.Fields = slices.Clone(n.Items), slices.Clone(n.Fields)
	for i, item := range n.Items {
		out.Items[i] = d.evaluateAll(item)
	}
	for i, f := range n.Fields {
		out.Fields[i].Value = d.evaluateAll(f.Value)
	}
	return &out
}

// define makes an entry of secrets or data visible to the expressions that follow. One that failed is still
// defined, so that its uses are not reported as well.
func (d *decoder) define(name string, value any, ok bool) {
	switch d.section() {
	case "secrets":
		d.constants.Secrets[name] = value.(*Secret).value(d.constants)
		if !ok {
			d.constants.Secrets[name] = standIn(name) // empty text would be a mistake of its own in a header
		}
		d.constants.Sources.Hide(d.constants.Secrets[name])
	case "data":
		d.constants.Data[name] = value.(*node.Node).Value()
	default:
		return
	}
	d.unavailable[d.section()+"."+name] = !ok
}

// shellVariable matches an expression too, so that what is quoted inside one is passed over.
var shellVariable = regexp.MustCompile(`(?s)\$\{\{.*?\}\}|\$\{(?:env:)?([A-Za-z_]\w*)(:?-[^}]*)?\}`)

// checkShellStyle reports ${NAME}, which would otherwise be sent as it stands.
func (d *decoder) checkShellStyle(n *node.Node) {
	if n.Kind != node.String || !strings.Contains(n.Text, "${") {
		return
	}
	for _, m := range shellVariable.FindAllStringSubmatchIndex(n.Text, 16) {
		if m[2] < 0 {
			continue
		}
		fix := "env." + n.Text[m[2]:m[3]]
		if m[4] >= 0 {
			_, fallback, _ := strings.Cut(n.Text[m[4]:m[5]], "-")
			fix += " ?? " + strconv.Quote(fallback)
		}
		d.failf(n.PosAt(m[0]), "write ${{ "+fix+" }}", "%s is shell syntax, which is not expanded", n.Text[m[0]:m[1]])
		n.Flawed = true
	}
}

package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/uri"
)

func checkName(k protocol.Kind, name, extension string) error {
	switch k {
	case protocol.Tool:
		return protocol.CheckToolName(name)
	case protocol.Trigger:
		if protocol.CheckToolName(name) != nil || strings.Trim(name, ".") == "" {
			return fmt.Errorf(`%q is not a valid trigger name: use 1 to 128 letters, digits, "_", "-" and "."`, name)
		}
		return nil
	case protocol.Prompt:
		return nil
	case protocol.Resource:
		_, err := uri.Parse(name)
		return err
	}
	return protocol.CheckCustomName(name, extension)
}

// checkKeys reports the keys of a route that mean nothing for its kind, or hold what clients would choke on.
func (c *compiler) checkKeys(route *Route) {
	decl := route.Decl
	only := func(key string, kinds ...protocol.Kind) {
		if decl.Has(key) && !slices.Contains(kinds, route.Kind) {
			c.Errorf(decl.KeyAt(key), "%s does not apply to a %s", key, route.Kind)
		}
	}
	only("as_tool", protocol.Method)
	only("result", protocol.Method, protocol.Tool, protocol.Resource, protocol.Trigger)
	only("complete", protocol.Prompt, protocol.Resource)
	only("cache", protocol.Method, protocol.Tool, protocol.Prompt, protocol.Resource)
	only("name", protocol.Resource)
	only("list", protocol.Resource)
	if route.Kind != protocol.Method || decl.Replay == nil { // a recorded method has its inputSchema there
		only("listed", protocol.Tool, protocol.Prompt, protocol.Resource)
	}
	only("mime_type", protocol.Method, protocol.Tool, protocol.Prompt, protocol.Resource)
	only("annotations", protocol.Method, protocol.Tool, protocol.Resource)
	if id := decl.Extension; id != "" && c.plan.Extensions.Get(id) == nil {
		c.Unknown(decl.At("extension"), "extension", id, c.Config.Extensions.Keys(), "declare it under extensions")
	}
	capabilities := protocol.QuestionCapabilities()
	for _, name := range decl.Requires {
		if !slices.Contains(capabilities, name) && protocol.CheckExtensionID(name) != nil {
			c.Unknown(decl.At("requires"), "capability", name, capabilities, "name an extension id, sampling, elicitation or roots")
		}
	}
	c.checkSearch(route)
	c.checkPublished(route)
}

func (c *compiler) checkCache(route *Route) {
	if why := route.whyNoCache(); why != "" && route.Decl.Cache > 0 {
		hints := map[string]string{
			"asks":   "remove cache: a cached answer would skip the question",
			"writes": `remove cache; or, if its POST only reads, say so with "idempotent: true"`,
		}
		c.Hint(route.Decl.KeyAt("cache"), "a route that "+why+" can't be cached", cmp.Or(hints[why], "a cached answer would skip that route's guards; cache that one, or call a flow"))
	}
}

// checkVariables holds a resource's params to the variables of its URI.
func (c *compiler) checkVariables(route *Route, at node.Pos) {
	if route.Params == nil {
		return
	}
	variables := route.Template.Variables()
	fields, closed := route.Params.Fields()
	for _, f := range fields {
		if f.Required && !slices.Contains(variables, f.Name) {
			c.Errorf(route.Decl.At("params"), "params requires %q, but the URI has no {%[1]s}", f.Name)
		}
	}
	for _, name := range variables {
		if closed && !slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Name == name }) {
			c.Errorf(at, "the URI has {%s}, but params does not name it", name)
		}
	}
}

// The shapes of what is published as the author wrote it. One odd entry would cost a client its whole list.
const (
	toolAnnotations = `{"type":"object","additionalProperties":false,"patternProperties":{"^x-|/":{}},"properties":{
		"title":{"type":"string"},"readOnlyHint":{"type":"boolean"},"destructiveHint":{"type":"boolean"},
		"idempotentHint":{"type":"boolean"},"openWorldHint":{"type":"boolean"}}}`
	resourceAnnotations = `{"type":"object","additionalProperties":false,"patternProperties":{"^x-|/":{}},"properties":{
		"audience":{"type":"array","items":{"enum":["user","assistant"]}},"priority":{"type":"number","minimum":0,"maximum":1},
		"lastModified":{"type":"string","format":"date-time"}}}`
	icons = `{"type":"array","items":{"type":"object","required":["src"],"additionalProperties":false,"properties":{
		"src":{"type":"string","format":"uri"},"mimeType":{"type":"string"},
		"sizes":{"type":"array","items":{"type":"string"}},"theme":{"enum":["light","dark"]}}}}`
)

func (c *compiler) checkPublished(route *Route) {
	annotations := toolAnnotations
	if route.Kind == protocol.Resource {
		annotations = resourceAnnotations
	}
	c.checkValue("annotations", route.Decl.Annotations, annotations)
	c.checkValue("icons", route.Decl.Icons, icons)
	if !route.unlisted() {
		c.checkValue("listed", route.Decl.Listed, `{"type":"object"}`)
	}
	c.checkValue("meta", route.Decl.Meta, `{"type":"object"}`)
}

func (c *compiler) checkValue(key string, written *node.Node, rules string) {
	if written == nil {
		return
	}
	for _, v := range c.BuiltIn(rules).Validate(written.Value()) {
		path := v.Steps()
		c.Errorf(written.Locate(path, true), "%s: %s", strings.Join(append([]string{key}, path...), "."), v.Message)
	}
}

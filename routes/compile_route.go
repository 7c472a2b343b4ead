package routes

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

func (c *compiler) route(kind protocol.Kind, e config.Entry[*config.Route]) *Route {
	decl := c.inherit(kind, e.Value)
	c.subject = ""
	c.checkName(kind, e)
	c.about(kind, e.Key)
	route := &Route{Kind: kind, Name: e.Key, Decl: decl, requires: decl.Requires, timeout: decl.Timeout, cache: decl.Cache}
	c.checkKeys(route)
	route.guard = c.guard(decl.Allow)
	if kind == protocol.Notification {
		route.Params = c.plan.notices[e.Key]
	} else {
		route.Params, route.Result = c.params(decl.Params), c.schema(decl.Result)
	}
	if kind == protocol.Resource && !route.listedAsURI() {
		route.pattern, _ = parseURI(e.Key) // checkName has reported it
		c.checkVariables(route, e.Pos)
	}
	if route.Params != nil && (kind == protocol.Tool || decl.AsTool != "") {
		_, err := protocol.FindMirrors(route.Params.Published())
		c.check(decl.At("params"), err)
	}
	route.sample = c.sampler(route)
	if hasBody(&decl.Body) || decl.Mock == nil || kind == protocol.Notification {
		route.body = c.body(route, &decl.Body, e.Pos, nil)
	}
	route.mock = c.mock(route, e.Pos)
	c.checkCache(route)
	route.completers, route.hash = c.completions(route), c.hash(route)
	return c.add(route)
}

// checkName lets a recording keep the odd names that a real server used, short of the protocol's own.
func (c *compiler) checkName(kind protocol.Kind, e config.Entry[*config.Route]) {
	if c.cfg.Recording == 0 || kind == protocol.Notification || kind == protocol.Method && protocol.Reserved(e.Key) {
		c.check(e.Pos, checkName(kind, e.Key, e.Value.Extension))
	}
}

func checkName(k protocol.Kind, name, extension string) error {
	switch k {
	case protocol.Tool:
		return protocol.CheckToolName(name)
	case protocol.Prompt:
		return nil
	case protocol.Resource:
		_, err := parseURI(name)
		return err
	}
	err := protocol.CheckCustomName(name, extension)
	if err == nil && strings.HasPrefix(name, "skills/") && !protocol.Official(extension) {
		return errors.New(`"skills/" belongs to an official extension: add "extension: io.modelcontextprotocol/skills"`)
	}
	return err
}

// checkKeys reports the keys of a route that mean nothing for its kind, or hold what clients would choke on.
func (c *compiler) checkKeys(route *Route) {
	decl := route.Decl
	for _, only := range []struct {
		key   string
		kinds []protocol.Kind
	}{
		{"as_tool", []protocol.Kind{protocol.Method}},
		{"result", []protocol.Kind{protocol.Method, protocol.Tool, protocol.Resource}},
		{"complete", []protocol.Kind{protocol.Prompt, protocol.Resource}},
		{"cache", []protocol.Kind{protocol.Method, protocol.Tool, protocol.Prompt, protocol.Resource}},
		{"name", []protocol.Kind{protocol.Resource}},
		{"listed", []protocol.Kind{protocol.Tool, protocol.Prompt, protocol.Resource}},
		{"mime_type", []protocol.Kind{protocol.Method, protocol.Tool, protocol.Prompt, protocol.Resource}},
		{"annotations", []protocol.Kind{protocol.Method, protocol.Tool, protocol.Resource}},
	} {
		if decl.Has(only.key) && !slices.Contains(only.kinds, route.Kind) {
			c.errorf(decl.KeyAt(only.key), "%s does not apply to a %s", only.key, route.Kind)
		}
	}
	if id := decl.Extension; id != "" && c.plan.extensions.Get(id) == nil {
		c.unknown(decl.At("extension"), "extension", id, c.cfg.Extensions.Keys(), "declare it under extensions")
	}
	capabilities := protocol.QuestionCapabilities()
	for _, name := range decl.Requires {
		if !slices.Contains(capabilities, name) && protocol.CheckExtensionID(name) != nil {
			c.unknown(decl.At("requires"), "capability", name, capabilities, "name an extension id, sampling, elicitation or roots")
		}
	}
	c.checkPublished(route)
	route.timeout = cmp.Or(route.timeout, defaultTimeout)
}

package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/parts"
)

// checkSizeControls reports a pick or a max_result that can't work on the route that has it.
func (c *compiler) checkSizeControls(route *Route) {
	decl := route.Decl
	if decl.Has("pick") && route.Kind != protocol.Tool && route.Kind != protocol.Method {
		c.Errorf(decl.KeyAt("pick"), "pick does not apply to a %s", route.Kind)
	}
	if decl.Has("max_result") && route.Kind != protocol.Tool && decl.AsTool == "" {
		c.Hint(decl.KeyAt("max_result"), fmt.Sprintf("max_result does not apply to a %s", route.Kind), "only a tool's result can come in parts")
	}
	c.checkSizeValues(decl.SizeControls, decl.Origin, []*Route{route})
}

// checkSizeValues reports those of a route or a rule. A path must be in the result of some route that is given it.
func (c *compiler) checkSizeValues(controls config.SizeControls, written config.Origin, routes []*Route) {
	if controls.MaxResult > 0 && controls.MaxResult < parts.SmallestLimit {
		c.Hint(written.At("max_result"), "max_result leaves no room for a part and its note", fmt.Sprintf("make it %s or more", config.Size(parts.SmallestLimit)))
	}
	for i, path := range controls.Pick {
		at := written.Node.Locate([]string{"pick", strconv.Itoa(i)}, false)
		if slices.Contains(strings.Split(path, "."), "") || strings.Contains(path, "[]") || strings.Contains(path, "[*]") || strings.Contains(path, ",") {
			c.Hint(at, fmt.Sprintf("%q is not a path", path), "write names with dots between them, as in [title, labels.name]; lists are gone through by themselves")
			continue
		}
		last := path[strings.LastIndexByte(path, '.')+1:]
		if lacks, fields := allLack(routes, path, (*Route).checkedResult); lacks {
			c.Hint(at, fmt.Sprintf("pick names %q, which the result does not have", path), cmp.Or(node.DidYouMean(last, fields), "add it to result, or take it out"))
		} else if lacks, fields := allLack(routes, path, (*Route).documentedResult); lacks { // documents are often incomplete
			c.Warn(at, fmt.Sprintf("pick names %q, which the response in the OpenAPI document does not have", path), node.DidYouMean(last, fields))
		}
	}
}

// allLack reports whether there are routes, and a path is surely in the result of none. Fields has the names that they
// have in its place.
func allLack(routes []*Route, path string, resultOf func(*Route) *schema.Schema) (lacks bool, fields []string) {
	for _, route := range routes {
		result := resultOf(route)
		if result == nil {
			return false, nil
		}
		lacks, there := result.Lacks(path)
		if !lacks {
			return false, nil
		}
		fields = append(fields, there...)
	}
	return len(routes) > 0, fields
}

// documentedResult gives the schema that an exposed operation's document has for its value, or nil.
func (rt *Route) documentedResult() *schema.Schema {
	if rt.Operation == nil || rt.loosensResult() {
		return nil
	}
	response := rt.Operation.Response()
	if response == nil || response.Schema == nil {
		return nil
	}
	documented, _ := schema.CompileForeign(response.Schema.JSON()) // one that can't be read is as good as none
	return documented
}

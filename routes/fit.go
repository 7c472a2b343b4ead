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
	"mcpproxy/routes/result"
	"mcpproxy/routes/rules"
)

// fit gives the route's search, pick and max_result: its own, or else its rules', where they apply to its kind.
func (rt *Route) fit() config.Fit {
	fit := rt.settings.Fit
	if rt.Decl != nil {
		fit = fit.Under(rt.Decl.Fit, rt.Decl.Origin)
	}
	switch rt.Kind {
	case protocol.Tool:
		return fit
	case protocol.Method:
		return config.Fit{Pick: fit.Pick}
	}
	return config.Fit{}
}

// picked gives the paths that the route keeps of its value, or none. A rule's pass over a route whose result has none of them.
func (rt *Route) picked() protocol.Paths {
	paths := rt.fit().Pick
	if result := rt.checkedResult(); result != nil && !slices.ContainsFunc(paths, func(path string) bool { lacks, _ := result.Lacks(path); return !lacks }) {
		return nil
	}
	return paths
}

// checkedResult gives the schema that the route's value fits when pick gets it, or nil.
func (rt *Route) checkedResult() *schema.Schema {
	if rt.loosensResult() {
		return nil
	}
	return rt.Result
}

// valueFormat is the form of the result that pick gets.
func (rt *Route) valueFormat() result.Format {
	format := rt.Format(rt.Kind)
	format.Schema = rt.checkedResult()
	return format
}

// reshapes reports whether pick or max_result changes the route's results.
func (rt *Route) reshapes() bool { return len(rt.picked()) > 0 || rt.fit().MaxResult > 0 }

// reshaped gives a schema of the route's value, which may be nil, as pick and max_result leave it.
func (rt *Route) reshaped(value *schema.Schema, paths protocol.Paths) *schema.Schema {
	if value != nil && len(paths) > 0 {
		value = value.Picked(paths)
	}
	if value != nil && rt.fit().MaxResult > 0 {
		value = value.Loosened()
	}
	return value
}

// withReshapedOutput gives a tool's entry with the output schema that its results have after pick and max_result.
func (rt *Route) withReshapedOutput(entry protocol.Object) protocol.Object {
	if entry.Get("outputSchema") == nil || !rt.reshapes() {
		return entry
	}
	output, err := schema.CompileForeign(entry.Get("outputSchema"))
	if err != nil {
		return entry.Without("outputSchema")
	}
	paths := slices.Clone(rt.picked())
	for i := 0; i < len(paths) && rt.Result != nil && !rt.Result.IsObject(); i++ {
		paths[i] = "result." + paths[i]
	}
	return entry.With("outputSchema", rt.reshaped(output, paths).Published())
}

// checkFit reports a pick or a max_result that can't work on the route that has it.
func (c *compiler) checkFit(route *Route) {
	decl := route.Decl
	if decl.Has("pick") && route.Kind != protocol.Tool && route.Kind != protocol.Method {
		c.Errorf(decl.KeyAt("pick"), "pick does not apply to a %s", route.Kind)
	}
	if decl.Has("max_result") && route.Kind != protocol.Tool && decl.AsTool == "" {
		c.Hint(decl.KeyAt("max_result"), fmt.Sprintf("max_result does not apply to a %s", route.Kind), "only a tool's result can come in parts")
	}
	c.checkFitValues(decl.Fit, decl.Origin, []*Route{route})
}

// checkFitValues reports those of a route or a rule. A path must be in the result of some route that is given it.
func (c *compiler) checkFitValues(fit config.Fit, written config.Origin, routes []*Route) {
	if fit.MaxResult > 0 && fit.MaxResult < parts.SmallestLimit {
		c.Hint(written.At("max_result"), "max_result leaves no room for a part and its note", fmt.Sprintf("make it %s or more", config.Size(parts.SmallestLimit)))
	}
	for i, path := range fit.Pick {
		at := written.Node.Locate([]string{"pick", strconv.Itoa(i)}, false)
		if slices.Contains(strings.Split(path, "."), "") || strings.Contains(path, "[]") || strings.Contains(path, "[*]") || strings.Contains(path, ",") {
			c.Hint(at, fmt.Sprintf("%q is not a path", path), "write names with dots between them, as in [title, labels.name]; lists are gone through by themselves")
			continue
		}
		var fields []string
		if len(routes) > 0 && !slices.ContainsFunc(routes, func(route *Route) (has bool) {
			if route.checkedResult() == nil {
				return true
			}
			lacks, there := route.Result.Lacks(path)
			fields = append(fields, there...)
			return !lacks
		}) {
			last := path[strings.LastIndexByte(path, '.')+1:]
			c.Hint(at, fmt.Sprintf("pick names %q, which the result does not have", path), cmp.Or(node.DidYouMean(last, fields), "add it to result, or take it out"))
		}
	}
}

// addReadMore adds that tool, if a route or a rule has max_result.
func (c *compiler) addReadMore() {
	if !slices.ContainsFunc(c.plan.Routes, func(route *Route) bool { return route.Decl.MaxResult > 0 }) &&
		!slices.ContainsFunc(c.plan.rules, func(rule *rules.Rule) bool { return rule.Decl.MaxResult > 0 }) {
		return
	}
	const params = `{"type":"object","properties":{"cursor":{"type":"string","maxLength":200,"description":"As the last part gave it."}},"required":["cursor"]}`
	c.addHelper(parts.ReadTool, "Get the next part of a result that was too large to come at once.", params, map[string]any{"readOnlyHint": true}, parts.Read)
}

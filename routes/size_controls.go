package routes

import (
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/result"
)

// sizeControls gives the route's search, pick and max_result: its own, or else its rules', where they apply to its kind.
func (rt *Route) sizeControls() config.SizeControls {
	controls := rt.settings.SizeControls
	if rt.Decl != nil {
		controls = controls.OverriddenBy(rt.Decl.SizeControls, rt.Decl.Origin)
	}
	switch rt.Kind {
	case protocol.Tool:
		return controls
	case protocol.Method:
		return config.SizeControls{Pick: controls.Pick}
	}
	return config.SizeControls{}
}

// picked gives the paths that the route keeps of its value, or none. A rule's pick is ignored if the route's result has
// none of its paths.
func (rt *Route) picked() protocol.Paths {
	paths := protocol.Paths(rt.sizeControls().Pick)
	if len(paths) == 0 || rt.Decl != nil && rt.Decl.Has("pick") {
		return paths
	}
	described, inSchema := rt.checkedResult(), paths
	if rt.Result == nil && rt.upstreamOutput != nil && !rt.loosensResult() {
		described, _ = schema.CompileForeign(rt.upstreamOutput) // one that can't be read says nothing
		inSchema = rt.pathsInOutput(paths, rt.upstreamOutput)
	}
	if described != nil && !slices.ContainsFunc(inSchema, func(path string) bool { lacks, _ := described.Lacks(path); return !lacks }) {
		return nil
	}
	return paths
}

// pathsInOutput gives paths of the route's value as paths in its output schema, which may wrap that value.
func (rt *Route) pathsInOutput(paths protocol.Paths, output protocol.Raw) protocol.Paths {
	root, _ := protocol.ParseObject(output)
	switch {
	case rt.Result != nil && !rt.Result.IsObject():
		return paths.Inside("result")
	case rt.Result == nil && result.Wrapped(root.Get("properties")) != nil:
		return result.PathsInWrapper(paths)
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
func (rt *Route) reshapes() bool { return len(rt.picked()) > 0 || rt.sizeControls().MaxResult > 0 }

// reshaped gives a schema of the route's value, which may be nil, as pick and max_result leave it.
func (rt *Route) reshaped(value *schema.Schema, paths protocol.Paths) *schema.Schema {
	if value != nil && len(paths) > 0 {
		value = value.Picked(paths)
	}
	if value != nil && rt.sizeControls().MaxResult > 0 {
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
	paths := rt.pathsInOutput(rt.picked(), entry.Get("outputSchema"))
	return entry.With("outputSchema", rt.reshaped(output, paths).Published())
}

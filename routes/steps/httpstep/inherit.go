package httpstep

import (
	"cmp"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
)

// Inherit gives a route with the description, params and annotations that it takes from the operation that it calls.
func Inherit(c *compile.Compiler, kind protocol.Kind, decl *config.Route) *config.Route {
	// alone means that no other step can make the operation's annotations untrue.
	call, alone := decl.HTTP, true
	for _, s := range c.Flatten(&decl.Body) {
		step, _ := s.Value.(*config.HTTPStep)
		switch named := step != nil && step.Operation != ""; {
		case named && (call == nil || call == step):
			call = step
		case named && decl.HTTP == nil:
			return decl
		case s.Is(config.MayWrite):
			alone = false
		}
	}
	if call == nil || call.Operation == "" || kind == protocol.Notification {
		return decl
	}
	// The step reports whatever is wrong with the operation.
	defer func(before int) { c.Problems = c.Problems[:before] }(len(c.Problems))
	op := findOperation(c, call)
	if op == nil {
		return decl
	}
	from, merged := OperationRoute(c, op, 1, call.Fixed.Keys()...), *decl
	if from == nil {
		return decl
	}
	merged.Description = cmp.Or(decl.Description, from.Description)
	if call.Params == nil && kind != protocol.Resource {
		merged.Params = cmp.Or(decl.Params, from.Params)
	}
	if alone && (kind == protocol.Tool || decl.AsTool != "") {
		merged.Annotations = cmp.Or(decl.Annotations, from.Annotations)
	}
	return &merged
}

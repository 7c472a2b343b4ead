package routes

import (
	"mcpproxy/config"
	"mcpproxy/internal/protocol"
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

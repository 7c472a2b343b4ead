package config

import "mcpproxy/config/node"

// Flow is steps that routes, rules and other flows call. No client can.
type Flow struct {
	Origin
	Description string     `key:"description" doc:"What it does, for those who read the config."`
	Params      *node.Node `key:"params" is:"schema" doc:"What a call must look like: a field list or JSON Schema."`
	Result      *node.Node `key:"result" is:"schema" doc:"What its value must look like: a field list, a type name or JSON Schema."`
	Mock        *Mock      `key:"mock" doc:"A second body, for the routes that --mock covers."`
	Body        `group:"body"`
	// Broken is as in Route.
	Broken bool
}

// Route gives the flow as a route with no other keys.
func (f *Flow) Route() *Route {
	return &Route{Origin: f.Origin, Description: f.Description, Params: f.Params, Result: f.Result, Mock: f.Mock, Body: f.Body, Broken: f.Broken}
}

// CallStep calls a flow or another route. A bare string is a flow's name.
type CallStep struct {
	Origin
	Flow   string     `key:"flow" short:"true" own:"true" doc:"The flow to call."`
	Tool   *node.Node `key:"tool" is:"template" doc:"The tool to call, just as the caller could."`
	Method *node.Node `key:"method" is:"template" doc:"The method to call, just as the caller could."`
	Params *node.Node `key:"params" is:"template" doc:"Its params. Default: none."`
}

func (*CallStep) check(c *checker) {
	const hint = "a call step calls one of flow, tool and method"
	if c.atMostOne(hint, "flow", "tool", "method") == 0 && !c.hasUnknown {
		c.missing("something to call", hint)
	}
}

package stubs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/routes/sandbox"
	"mcpproxy/routes/steps"
)

// Routes is what stubs are checked against.
type Routes interface {
	// StubTarget gives the route that serves a name, or nil if there is none that could have a stub.
	StubTarget(kind protocol.Kind, name string) *Target
	Names(kind protocol.Kind) []string
}

// Target is a route that a stub names.
type Target struct {
	result.Format
	// Params is nil if any pass. Fixed names those whose values are not the caller's to choose.
	Params *schema.Schema
	Fixed  []string
	// Live means that it is neither mocked nor a part of a recording.
	Live bool
}

// Check reports what keeps a setup's stubs and faults from working with some routes.
func Check(setup *sandbox.Setup, routes Routes) node.Problems {
	c := checker{routes: routes}
	for i, stub := range setup.Stubs {
		if stub == nil || stub.Broken {
			continue
		}
		c.Subject = fmt.Sprintf("stubs[%d]", i)
		if target := c.target(stub); target != nil {
			c.params(stub, target)
			c.answer(stub, target)
		}
	}
	if setup.Faults != nil {
		c.Subject = "faults.error"
		c.fail(setup.Faults.Error, "")
	}
	return c.Problems
}

type checker struct {
	node.Reporter
	routes Routes
}

// target gives a stub's route, or nil after reporting why it has none.
func (c *checker) target(stub *config.Stub) *Target {
	kinds := []protocol.Kind{protocol.Tool, protocol.Method, protocol.Prompt, protocol.Resource}
	if stub.Kind != "" {
		kinds = []protocol.Kind{protocol.Kind(stub.Kind)}
	}
	var mocked, live []*Target
	for _, kind := range kinds {
		if target := c.routes.StubTarget(kind, stub.Route); target != nil && target.Live {
			live = append(live, target)
		} else if target != nil {
			mocked = append(mocked, target)
		}
	}
	switch at := stub.At("route"); {
	case len(mocked) == 1:
		return mocked[0]
	case len(mocked) > 1:
		c.Hint(at, fmt.Sprintf("%q is both a %s and a %s", stub.Route, mocked[0].Kind, mocked[1].Kind), fmt.Sprintf(`add "kind": %q`, mocked[0].Kind))
	case len(live) > 0:
		c.Hint(at, fmt.Sprintf("%s %q is live", live[0].Kind, stub.Route), "stubs answer only for mocked routes and recordings; add it to --mock")
	default:
		var names []string
		for _, kind := range kinds {
			names = append(names, c.routes.Names(kind)...)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == stub.Route })
		c.Unknown(at, cmp.Or(stub.Kind, "route"), stub.Route, names, "a stub is for a tool, method, prompt or resource that GET /api/routes lists")
	}
	return nil
}

// answer reports an answer that a client, or the route's own schema, would refuse.
func (c *checker) answer(stub *config.Stub, target *Target) {
	if stub.Fail != nil {
		c.fail(stub.Fail, target.Kind)
		return
	}
	ret, responds := errors.AsType[*engine.Return](ending(stub))
	if !responds {
		return
	}
	at := cmp.Or(stub.Respond, stub.Result).Pos
	if ret.Whole != nil {
		if err := protocol.CheckResult(target.Kind.Request(), ret.Whole.Fields); err != nil {
			c.Hint(at, err.Error(), "result is the protocol's result in full; for a plain value use respond")
			return
		}
	}
	_, err := target.Of(context.Background(), ret, stub.Route)
	if known, ok := errors.AsType[*engine.Failure](err); ok {
		c.Errorf(at, "%s", known.Public.Message)
	} else {
		c.Check(at, err)
	}
}

// fail checks what a fail step would work out at run time. Decl may be nil.
func (c *checker) fail(decl *config.FailStep, kind protocol.Kind) {
	if decl == nil {
		return
	}
	_, err := steps.FailCode(decl.Code.Value(), kind)
	c.Check(decl.At("code"), err)
	if decl.Message != nil && decl.Message.Kind != node.String {
		c.Errorf(decl.Message.Pos, "message must be text, not %s", decl.Message.Kind)
	}
}

package steps

import (
	"maps"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// mcpStep is a compiled mcp step.
type mcpStep struct {
	backend.Target
	backend *backend.Backend
	// params is nil to pass on the route's own, and fixed is nil if nothing is pinned.
	params, fixed *template.Template
	// last means that no step follows, so that a tool's isError result can be passed on as one.
	last bool
	// resumes is set if the upstream's questions go to the caller, and the route goes on at this step.
	resumes *compile.ResumePoint
}

func mcp(b *compile.Block, decl *config.MCPStep) engine.Action {
	called, names := b.Backend(decl.Upstream, "mcp", decl.At("upstream"))
	s := &mcpStep{
		Target:  backend.Target{Upstream: decl.Upstream, Kind: b.Route.Kind, Name: b.Route.Name},
		backend: called, params: names.Compile(decl.Params), last: b.Last,
	}
	switch {
	case decl.Tool != "" && decl.Method != "":
		b.Errorf(decl.KeyAt("tool"), "an mcp step calls a method or a tool, not both")
	case decl.Tool != "":
		s.Kind, s.Name = protocol.Tool, decl.Tool
	case decl.Method != "":
		_, isNotification := b.Notifications[decl.Method]
		if !isNotification || b.Route.Kind != protocol.Notification {
			s.Kind = protocol.Method
		}
		s.Name = decl.Method
		if !isNotification && !forwardable(decl.Method) {
			b.Errorf(decl.At("method"), "%q can't be sent by a step: the proxy itself handles that part of the protocol", decl.Method)
		}
	}
	s.fixed = names.Compile(s.fixedArguments(b, decl))
	reached := s.reached(decl.Method)
	if s.fixed != nil {
		b.Facts.Pins = append(b.Facts.Pins, reached)
	}
	if b.Last && (b.Route.Kind.CanAsk() || b.Route.Decl.AsTool != "") {
		s.resumes = b.Resumable(s.resume)
	}
	b.Facts.Targets, b.Facts.Undocumented = append(b.Facts.Targets, reached), true
	if b.Last && b.Compiled.When == nil && s.params == nil {
		b.Facts.Forward, b.Facts.Fixed = &s.Target, s.fixed
	}
	return s.run
}

// Forward gives the body that passes a call on to one thing of an MCP upstream.
func Forward(to *backend.Backend, kind protocol.Kind, name string) *compile.Body {
	s := &mcpStep{Target: to.Target(kind, name), backend: to, last: true, resumes: &compile.ResumePoint{First: true}}
	step := &engine.Step{Do: s.run, Resume: s.resume, Info: &engine.StepInfo{Action: "mcp"}}
	return &compile.Body{
		Program:  engine.Program{Steps: []*engine.Step{step}, Reads: to.Reads},
		Backends: []*backend.Backend{to}, Forward: &s.Target, Front: &s.Target,
	}
}

// reached gives what a step calls in the end: the tool, prompt or resource, if it spells out the protocol's request for one.
func (s *mcpStep) reached(method string) backend.Target {
	kinds := []protocol.Kind{protocol.Tool, protocol.Prompt, protocol.Resource}
	i := slices.IndexFunc(kinds, func(kind protocol.Kind) bool { return kind.Request() == method })
	if i < 0 {
		return s.Target
	}
	var name any
	for _, arguments := range []*template.Template{s.params, s.fixed} {
		if value := maps.Collect(arguments.Fields())[protocol.NameField(method)]; value != nil {
			name, _ = value.Const()
		}
	}
	if text, _ := name.(string); text != "" {
		return backend.Target{Upstream: s.Upstream, Kind: kinds[i], Name: text}
	}
	return s.Target
}

// forwardable is false for the protocol's methods that belong to one hop.
func forwardable(method string) bool {
	return !protocol.Reserved(method) || slices.Contains([]string{
		protocol.MethodCallTool, protocol.MethodGetPrompt, protocol.MethodReadResource, protocol.MethodComplete,
		protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates,
	}, method)
}

// fixedArguments checks those of a step, and gives them as one map, or nil.
func (s *mcpStep) fixedArguments(b *compile.Block, decl *config.MCPStep) *node.Node {
	if len(decl.Fixed) == 0 {
		return nil
	}
	if s.Kind == protocol.Resource {
		b.Errorf(decl.KeyAt("fixed"), "a resource has no arguments to pin")
	}
	values := &node.Node{Kind: node.Object, Pos: decl.At("fixed")}
	for _, e := range decl.Fixed {
		values.Fields = append(values.Fields, node.Field(e))
		if shape := b.Bound["params"]; shape != nil && s.params == nil {
			if _, declared := shape.Fields[e.Key]; declared {
				b.Hint(e.Pos, "params asks the caller for "+e.Key+", which is fixed", "take it out of one of them")
			}
		}
	}
	return values
}

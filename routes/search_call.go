package routes

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

const callParams = `{"type":"object","properties":{"name":{"type":"string","minLength":1,"description":"The tool's name."},` +
	`"arguments":{"type":"object","description":"As the tool's inputSchema describes them."}},"required":["name"],"additionalProperties":false}`

// directCall gives the request that a call of call_tool or call_read_tool stands for. That is served in its place, so
// that no chain and no observer can tell the two apart. It gives nil for another helper, and for a call to be refused.
func (t *Table) directCall(helper *Route, req *Request) *Request {
	s := t.search
	if s == nil || helper != s.callTool && helper != s.callReadTool {
		return nil
	}
	params := req.Params.Object("arguments")
	name, arguments := params.Text("name"), params.Get("arguments")
	readOnly, searchable := s.readOnly[name]
	wellFormed := len(params.Without("name", "arguments")) == 0 && (arguments == nil || arguments.Kind() == '{' || arguments.Kind() == 'n')
	if !wellFormed || !searchable || helper == s.callReadTool && !readOnly {
		return nil
	}
	direct := *req
	if arguments == nil {
		arguments = protocol.Raw("{}") // some servers refuse a call with none
	}
	direct.Params = req.Params.Without("arguments").WithText("name", name).With("arguments", arguments)
	// The server has held these headers to the outer call. Expressions may read them, so they must be true of this one.
	if protocol.Revision(req.Version).Modern() && req.Header.Get(protocol.HeaderName) != "" {
		direct.Header = req.Header.Clone()
		direct.Header.Set(protocol.HeaderName, protocol.EncodeHeader(name))
		protocol.SetMirrors(direct.Header, t.index.mirrors[name], arguments)
	}
	return &direct
}

// refuseCall is the body of call_tool and call_read_tool. It runs only for a call that directCall did not take, and says why.
func refuseCall(ctx context.Context, inv *engine.Invocation) (Result, error) {
	refuse := func(format string, args ...any) (Result, error) {
		return Result{}, engine.Failf(protocol.CodeInvalidParams, format, args...)
	}
	if inv.Nested {
		return refuse("%s is for clients; a call step must name the tool itself", inv.Name)
	}
	t := tableOf(inv)
	name, _ := inv.Input.Value["name"].(string)
	route := t.index.find(protocol.Tool, name)
	if route == nil || route.unlisted() {
		return refuse("Unknown tool: %.200s. Find the tool with %s, and give its name exactly", name, t.helperNames[searchTool])
	}
	// A caller who may not use the tool learns no more than from a direct call.
	if refusal := route.allow.Check(ctx, inv.Env, inv.Request, name); refusal != nil {
		return Result{}, &engine.Failure{Public: refusal}
	}
	if !route.Searchable() {
		return refuse("%s is in your list of tools: call it directly, not through %s", name, inv.Name)
	}
	return refuse("%s is not read-only: call it with %s", name, t.helperNames[callTool])
}

package tasks

import (
	"context"
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// savedCall is the request that started a task. Its JSON is part of the stored format.
type savedCall struct {
	Params, Meta protocol.Raw
	// Input is set if the arguments were changed, by defaults or by fixed.
	Input    protocol.Raw `json:",omitzero"`
	Pinned   []string     `json:",omitzero"`
	Header   http.Header  `json:",omitzero"`
	Version  string
	Session  string            `json:",omitzero"`
	Sandbox  string            `json:",omitzero"`
	LogLevel protocol.LogLevel `json:",omitzero"`

	ClientInfo, Capabilities protocol.Raw `json:",omitzero"`

	Caller string
	Scopes []string     `json:",omitzero"`
	Claims protocol.Raw `json:",omitzero"`
	Token  string       `json:",omitzero"`
}

func saveCall(inv *engine.Invocation) (call *savedCall, err error) {
	call = &savedCall{
		Params: inv.Params.Without(protocol.ParamAnswers, protocol.ParamState).Raw(),
		// Progress is wanted whether or not the client asked for it, as the task's status message.
		Meta:   inv.Meta.With(protocol.MetaProgressToken, protocol.Int(1)).Raw(),
		Pinned: inv.Input.Pinned, Header: inv.Header, Version: inv.Version, Session: inv.Session, LogLevel: inv.LogLevel, Sandbox: inv.SandboxName,
		ClientInfo: inv.Client.Info, Capabilities: inv.Client.Capabilities,
		Caller: inv.Caller.ID, Scopes: inv.Caller.Scopes, Token: inv.Caller.Token,
	}
	if inv.Input.Changed {
		call.Input, err = inv.Input.JSON()
	}
	if err == nil && inv.Caller.Claims != nil {
		call.Claims, err = protocol.Marshal(inv.Caller.Claims)
	}
	return call, err
}

// request gives the call as the task of this id makes it.
func (call *savedCall) request(id string) *engine.Request {
	req := &engine.Request{
		Method: protocol.MethodCallTool, Header: call.Header, Version: call.Version, Session: call.Session, LogLevel: call.LogLevel, SandboxName: call.Sandbox,
		Client: protocol.Client{Info: call.ClientInfo, Capabilities: call.Capabilities},
		Caller: engine.Caller{ID: call.Caller, Scopes: call.Scopes, Token: call.Token},
		// Its state never leaves the proxy, and so can be neither late nor reused.
		Task: id, Conversing: true,
	}
	req.Params, _ = protocol.ParseObject(call.Params) // all three were written from objects
	req.Meta, _ = protocol.ParseObject(call.Meta)
	claims, _ := protocol.Decode(call.Claims)
	req.Caller.Claims, _ = claims.(map[string]any)
	return req
}

// input gives the arguments as they were once they had passed.
func (call *savedCall) input(ctx context.Context, req *engine.Request) (engine.Input, error) {
	in := engine.Input{Raw: call.Input, Changed: call.Input != nil, Pinned: call.Pinned}
	sent := req.Params.Get("arguments")
	if sent.Kind() != '{' {
		sent = nil
	}
	if !in.Changed {
		in.Raw = sent
	}
	err := in.Decode(ctx)
	in.Raw = sent
	return in, err
}

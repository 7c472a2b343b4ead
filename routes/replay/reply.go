package replay

import (
	"context"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Params gives what a call is matched by: what the client sent, with no defaults filled in.
func Params(ctx context.Context, inv *engine.Invocation) (map[string]any, error) {
	sent := engine.Input{Fields: inv.Input.Fields, Raw: inv.Input.Raw}
	if inv.Callee.Templated {
		sent.Value = map[string]any{"uri": inv.Name}
	} else if inv.Callee.Kind == protocol.Flow {
		sent.Value = inv.Input.Value
	}
	err := sent.Decode(ctx)
	if sent.Value == nil {
		sent.Value = map[string]any{}
	}
	return sent.Value, err
}

// Reply is what an entry answers with: its notifications, and then Problem, or with none Result.
type Reply struct {
	Notices []protocol.Message
	Result  engine.Result
	Problem *protocol.Error
}

// ReplyOf gives the reply of an entry that the loader has checked.
func ReplyOf(decl *config.Recorded) *Reply {
	reply := &Reply{}
	for _, notice := range decl.Notify {
		params, meta := splitMeta(notice.Params)
		reply.Notices = append(reply.Notices, protocol.Message{Method: notice.Method.Text, Params: params, Meta: meta})
	}
	if e := decl.Error; e != nil {
		reply.Problem = &protocol.Error{Code: e.Code, Message: e.Message.Text, Data: e.Data.JSON()}
	} else {
		reply.Result.Fields, reply.Result.Meta = splitMeta(decl.Result)
		reply.Result.Fields = reply.Result.Fields.Without("resultType")
	}
	return reply
}

func splitMeta(n *node.Node) (fields, meta protocol.Object) {
	whole, _ := protocol.ParseObject(n.JSON()) // the loader has made sure of a map, or of nothing
	return protocol.SplitMeta(whole)
}

// Notify sends the reply's notifications.
func (reply *Reply) Notify(r *engine.Runner) error {
	for _, notice := range reply.Notices {
		if err := r.Notify(notice.Method, notice.Params, notice.Meta); err != nil {
			return err
		}
	}
	return nil
}

// Ending gives what ends a run with the reply's answer.
func (reply *Reply) Ending() error {
	if reply.Problem != nil {
		return &engine.Failure{Public: reply.Problem, Deliberate: true}
	}
	return &engine.Return{Whole: &reply.Result}
}

package server

import (
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// response gives a result or an error as the exchange's revision wants it.
func (x *exchange) response(identity *routes.Identity, result routes.Result, problem *protocol.Error) protocol.Message {
	if problem != nil {
		return protocol.Message{ID: x.msg.ID, Error: problem.For(x.revision)}
	}
	if !x.revision.Modern() && x.msg.Method != protocol.MethodDiscover {
		return protocol.Message{ID: x.msg.ID, Result: result.Memo.Result(x.revision, x.msg.Method, result.Fields), Meta: result.Meta}
	}
	meta := result.Meta.With(protocol.MetaServerInfo, identity.Info)
	if result.Pending != nil {
		return protocol.Message{ID: x.msg.ID, Result: inputRequired(x.revision, result.Pending), Meta: meta}
	}
	fields := append(make(protocol.Object, 0, len(result.Fields)+3), protocol.Member{Name: "resultType", Value: protocol.Raw(`"complete"`)})
	fields = append(fields, result.Fields...)
	if protocol.Cacheable(x.msg.Method) {
		fields = append(fields.Without("ttlMs", "cacheScope"),
			protocol.Member{Name: "ttlMs", Value: protocol.Int(int(result.TTL.Milliseconds()))}, protocol.Member{Name: "cacheScope", Value: protocol.Raw(`"private"`)})
	}
	return protocol.Message{ID: x.msg.ID, Result: fields, Meta: meta}
}

// https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr
func inputRequired(revision protocol.Revision, pending *protocol.Pending) protocol.Object {
	var questions protocol.Object
	for _, m := range pending.Questions {
		questions = questions.With(m.Name, revision.Question(protocol.ParseQuestion(m.Value)).Raw())
	}
	result := protocol.Object{}.WithText("resultType", "input_required")
	if questions != nil {
		result = result.With("inputRequests", questions.Raw())
	}
	return result.WithText(protocol.ParamState, pending.State)
}

// downgradingPeer takes out of notifications what an old revision lacks.
type downgradingPeer struct {
	routes.Peer
	revision protocol.Revision
}

func (p downgradingPeer) Send(m *protocol.Message) error {
	own := *m
	own.Params = p.revision.Notification(m.Method, m.Params)
	return p.Peer.Send(&own)
}

// status is the HTTP status of an error in answer to a request that was well formed.
func (x *exchange) status(problem *protocol.Error) int {
	if !x.revision.Modern() {
		return http.StatusOK
	}
	switch problem.Code {
	case protocol.CodeMethodNotFound:
		return http.StatusNotFound
	case protocol.CodeHeaderMismatch, protocol.CodeMissingCapability, protocol.CodeUnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

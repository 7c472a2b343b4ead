package server

import (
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
	info := identity.Info
	if x.msg.Method == protocol.MethodDiscover {
		info = identity.About.Raw()
	}
	meta := result.Meta.With(protocol.MetaServerInfo, info)
	if result.Pending != nil {
		return protocol.Message{ID: x.msg.ID, Result: inputRequired(x.revision, result.Pending), Meta: meta}
	}
	if result.Fields.Get("resultType") != nil { // an upstream's, which an extension defines
		return protocol.Message{ID: x.msg.ID, Result: result.Fields, Meta: meta}
	}
	fields := append(make(protocol.Object, 0, len(result.Fields)+3), protocol.Member{Name: "resultType", Value: protocol.Raw(`"complete"`)})
	if result.IsTask {
		fields[0].Value = protocol.Raw(`"task"`)
	}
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

// progressWithoutMessage is a client from before 2025-03-26, when progress had no message.
type progressWithoutMessage struct{ routes.Peer }

func (p progressWithoutMessage) Send(m *protocol.Message) error {
	own := *m
	if m.Method == protocol.NoteProgress {
		own.Params = m.Params.Without("message")
	}
	return p.Peer.Send(&own)
}

// capabilities are the same whatever the config holds now, since a legacy session keeps what it was told
// and a reload may add a tool at any time.
func capabilities(identity *routes.Identity, revision protocol.Revision) protocol.Raw {
	declared := protocol.Object{
		{Name: "tools", Value: protocol.Raw(`{"listChanged":true}`)},
		{Name: "prompts", Value: protocol.Raw(`{"listChanged":true}`)},
		{Name: "resources", Value: protocol.Raw(`{"listChanged":true,"subscribe":true}`)},
		{Name: "completions", Value: protocol.Raw(`{}`)},
		{Name: "logging", Value: protocol.Raw(`{}`)},
	}
	if revision < protocol.Rev20250326 {
		declared = declared.Without("completions")
	}
	// Clients read extensions in every revision, but that of tasks is defined only for the modern era.
	extensions := identity.Extensions
	if identity.Tasks && revision.Modern() {
		extensions = extensions.With(protocol.TasksExtension, protocol.Raw("{}"))
	}
	if len(extensions) > 0 {
		declared = declared.With("extensions", extensions.Raw())
	}
	if len(identity.Experimental) > 0 {
		declared = declared.With("experimental", identity.Experimental.Raw())
	}
	return declared.Raw()
}

// Discover gives the result of server/discover.
func Discover(identity *routes.Identity) routes.Result {
	versions := protocol.QuoteAll(protocol.Revisions())
	fields := protocol.Object{{Name: "supportedVersions", Value: versions}, {Name: "capabilities", Value: capabilities(identity, protocol.Latest)}}
	return routes.Result{Fields: fields.WithText("instructions", identity.Instructions)}
}

package server

import (
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// modern reports whether a message carries its own version, which is what selects the modern era.
func modern(m *protocol.Message) bool { return m.Meta.Get(protocol.MetaVersion) != nil }

// prepare works out who is speaking, in which revision. X has its message, any session, and over HTTP its headers.
func (x *exchange) prepare() *protocol.Error {
	x.req.Method, x.req.Params, x.req.Meta = x.msg.Method, x.msg.Params, x.msg.Meta
	var problem *protocol.Error
	if modern(&x.msg) {
		problem = x.prepareModern()
	} else {
		problem = x.prepareLegacy()
	}
	x.req.Version = string(x.revision)
	if token := x.msg.Meta.Get(protocol.MetaProgressToken); problem == nil && token != nil && token.Kind() != '"' && token.Kind() != '0' {
		return invalidMeta(protocol.MetaProgressToken, "must be a string or a number")
	}
	return problem
}

func invalidMeta(key, problem string) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: _meta[%q] %s", key, problem)
}

// https://modelcontextprotocol.io/specification/2026-07-28/basic/index#meta
func (x *exchange) prepareModern() *protocol.Error {
	meta := x.msg.Meta
	x.revision, x.session = protocol.Latest, nil
	version, isText := protocol.Unquote(meta.Get(protocol.MetaVersion))
	if !isText {
		return invalidMeta(protocol.MetaVersion, "must be a string")
	}
	overHTTP := x.req.Header != nil && x.msg.IsRequest()
	if overHTTP {
		if problem := protocol.CheckHeader(x.req.Header, protocol.HeaderVersion, version); problem != nil {
			return problem
		}
	}
	if revision := protocol.Revision(version); !revision.Known() || !revision.Modern() {
		return unsupportedVersion(revision)
	}
	x.req.Client = protocol.Client{Info: meta.Get(protocol.MetaClientInfo), Capabilities: meta.Get(protocol.MetaCapabilities)}
	if x.req.Client.Capabilities.Kind() != '{' && x.msg.IsRequest() {
		return invalidMeta(protocol.MetaCapabilities, "is required, and must be an object")
	}
	if meta.Get(protocol.MetaLogLevel) != nil {
		if x.req.LogLevel = protocol.LogLevel(meta.Text(protocol.MetaLogLevel)); !x.req.LogLevel.Valid() {
			return invalidMeta(protocol.MetaLogLevel, "is not a log level")
		}
	}
	if overHTTP {
		return checkMirrors(&x.req)
	}
	return nil
}

// checkMirrors holds the headers that repeat parts of the body to that body.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#server-validation
func checkMirrors(req *routes.Request) *protocol.Error {
	if problem := protocol.CheckHeader(req.Header, protocol.HeaderMethod, req.Method); problem != nil {
		return problem
	}
	if name, ok := protocol.Unquote(req.Params.Get(protocol.NameField(req.Method))); ok && protocol.NameField(req.Method) != "" {
		return protocol.CheckHeader(req.Header, protocol.HeaderName, name)
	}
	return nil
}

func (x *exchange) prepareLegacy() *protocol.Error {
	named := headerRevision(x.req.Header)
	x.revision, x.req.LogLevel = protocol.LatestLegacy, defaultLogLevel
	switch {
	case named == "":
	case !named.Known() && x.msg.Method != protocol.MethodInitialize:
		return unsupportedVersion(named)
	case named.Known() && named.Modern() && x.session == nil:
		x.revision = named
		if x.msg.IsRequest() {
			return invalidMeta(protocol.MetaVersion, "is required in revision "+string(named))
		}
	case named.Known():
		x.revision = named
	}
	if x.session != nil {
		x.revision, x.req.Client, x.req.LogLevel = x.session.revision, x.session.client, x.session.logLevel
		x.req.Session = x.session.id
	}
	return nil
}

func headerRevision(header http.Header) protocol.Revision {
	if values := header[protocol.HeaderVersion]; len(values) > 0 {
		return protocol.Revision(values[0])
	}
	return ""
}

func unsupportedVersion(requested protocol.Revision) *protocol.Error {
	problem := protocol.Errorf(protocol.CodeUnsupportedVersion, "Unsupported protocol version %.40q", requested)
	supported := supportedVersions()
	if requested.Known() {
		// Naming it as supported would have the client try it in _meta again.
		problem.Message += " in _meta: that revision starts with initialize"
		supported = []any{string(protocol.Latest)}
	}
	return problem.WithData(map[string]any{"supported": supported, "requested": string(requested)})
}

func supportedVersions() []any {
	var versions []any
	for _, revision := range protocol.Revisions() {
		versions = append(versions, string(revision))
	}
	return versions
}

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

// oldPeer takes out of notifications what an old revision lacks.
type oldPeer struct {
	routes.Peer
	revision protocol.Revision
}

func (p oldPeer) Send(m *protocol.Message) error {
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

package server

import (
	"net/http"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// exchange is one message from a client, and what the edge has learnt about it.
type exchange struct {
	msg      protocol.Message
	req      routes.Request
	revision protocol.Revision
	// table is the one under whose config the caller was checked. Over stdio it is nil until the message is served.
	table *routes.Lease
	// session is nil for a modern request, and for a legacy one that had no handshake.
	session *session
	// opened is the session that an initialize request has made.
	opened *session
	// scope names the calls that its client can cancel: those of a legacy session or a stdio connection.
	scope string
	// memory is charged for its bytes until its response is written. The members of a batch have one between them.
	memory *budget.Account
	// admitted means that it counts as a call in flight.
	admitted bool
	// dropped means that a mock's fault took its response.
	dropped bool
	// refusal answers a malformed member of a batch.
	refusal *protocol.Error
	// inputClosed is closed when the client can send nothing more; nil over HTTP.
	inputClosed <-chan struct{}
}

// release lets go of the exchange's table, if it still holds one.
func (x *exchange) release() {
	if x.table != nil {
		x.table.Release()
		x.table = nil
	}
}

func (x *exchange) listens() bool {
	return x.msg.Method == protocol.MethodListen && x.revision.Modern()
}

// modern reports whether a message carries its own version, which is what selects the modern era.
func modern(m *protocol.Message) bool { return m.Meta.Get(protocol.MetaVersion) != nil }

// prepare works out who is speaking, in which revision. X has its message, any session, and over HTTP its headers.
func (x *exchange) prepare() *protocol.Error {
	x.req.ID, x.req.Method, x.req.Params, x.req.Meta = x.msg.ID, x.msg.Method, x.msg.Params, x.msg.Meta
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
	if !overHTTP {
		return nil
	}
	// The headers that repeat parts of the body must agree with it.
	// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#server-validation
	problem := protocol.CheckHeader(x.req.Header, protocol.HeaderMethod, x.msg.Method)
	field := protocol.NameField(x.msg.Method)
	if protocol.AboutTask(x.msg.Method) {
		field = "taskId"
	}
	if name, ok := protocol.Unquote(x.msg.Params.Get(field)); ok && field != "" && problem == nil {
		return protocol.CheckHeader(x.req.Header, protocol.HeaderName, name)
	}
	return problem
}

func (x *exchange) prepareLegacy() *protocol.Error {
	named := headerRevision(x.req.Header)
	x.revision, x.req.LogLevel = protocol.LatestLegacy, defaultLogLevel
	switch {
	case named != "" && !named.Known() && x.msg.Method != protocol.MethodInitialize:
		return unsupportedVersion(named)
	case named.Known():
		x.revision = named
		if named.Modern() && x.session == nil && x.msg.IsRequest() {
			return invalidMeta(protocol.MetaVersion, "is required in revision "+string(named))
		}
	}
	if x.session != nil {
		x.revision, x.req.Client, x.req.LogLevel = x.session.revision, x.session.client, x.session.logLevel
		x.req.Session = x.session.id
	}
	return nil
}

func unsupportedVersion(requested protocol.Revision) *protocol.Error {
	problem := protocol.Errorf(protocol.CodeUnsupportedVersion, "Unsupported protocol version %.40q", requested)
	supported := protocol.Revisions()
	if requested.Known() {
		// Naming it as supported would have the client try it in _meta again.
		problem.Message += " in _meta: that revision starts with initialize"
		supported = []protocol.Revision{protocol.Latest}
	}
	return problem.WithData(map[string]any{"supported": protocol.QuoteAll(supported), "requested": string(requested)})
}

func headerRevision(header http.Header) protocol.Revision {
	if values := header[protocol.HeaderVersion]; len(values) > 0 {
		return protocol.Revision(values[0])
	}
	return ""
}

package routes

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// call builds what goes to the upstream. Grant and point may be nil.
func (s *mcpStep) call(r *run, grant *credentials.Grant, point *checkpoint) (call *upstream.Call, err error) {
	call = &upstream.Call{
		Method: cmp.Or(s.kind.Request(), s.name, r.params.name), Meta: protocol.EndToEnd(r.req.Meta),
		Owner: r.req.Owner(), Unidentified: r.req.unidentified(),
		Client: r.req.Client, LogLevel: r.req.LogLevel, Listener: r,
		Progress: r.req.Meta.Get(protocol.MetaProgressToken) != nil, Asks: s.asks && r.route.Kind.CanAsk(),
	}
	if s.service.hasHeaders() {
		if call.Header, err = s.service.header(r, nil); err != nil {
			return nil, err
		}
		if grant != nil {
			if call.Identity, err = s.service.grantor.identity(r, call.Header); err != nil {
				return nil, err
			}
			s.service.present(r.call, grant, call.Header)
		}
	}
	if call.Asks && (s.open || point != nil) {
		call.Answers = r.req.Params.Get(protocol.ParamAnswers)
	}
	call.Patience = r.table.Config.Server.Limits.AskWait
	if point != nil {
		call.State = point.Upstream
		if point.Sent != nil {
			call.Params, err = protocol.ParseObject(point.Sent)
			return call, err
		}
	}
	if !s.kind.CanAsk() {
		call.Params, err = s.fields(r)
		return call, err
	}
	if r.route.Kind == s.kind && s.params == nil {
		// Fields beside the name and arguments are passed on too, but a task would outlive this hop.
		call.Params = withoutLookalikes(r.req.Params, "name", "arguments", "uri", "_meta", "task", protocol.ParamAnswers, protocol.ParamState).
			Without("task", protocol.ParamAnswers, protocol.ParamState)
	}
	if s.kind == protocol.Resource {
		call.Params = call.Params.WithText("uri", r.params.name)
		return call, nil
	}
	arguments, err := s.arguments(r)
	call.Params = call.Params.WithText("name", s.name).With("arguments", arguments)
	return call, err
}

// withoutLookalikes drops the keys that are one of these names in another letter case. A server that matches keys
// that way would read them in place of the ones that were checked.
func withoutLookalikes(fields protocol.Object, names ...string) protocol.Object {
	return fields.Filter(func(key string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return key != name && strings.EqualFold(key, name) })
	})
}

func (s *mcpStep) fields(r *run) (fields protocol.Object, err error) {
	if s.params == nil {
		fields, err = r.params.object()
	} else {
		fields, err = s.params.object(r)
	}
	if err != nil || s.fixed == nil {
		return fields.Without("_meta"), err
	}
	pinned, err := s.fixed.object(r)
	return append(slices.Clip(fields.Without("_meta").Filter(s.fixed.lacks)), pinned...), err
}

// lacks reports whether a map, which may be nil, has no key of this name in any letter case. Some servers match names
// that way, so a caller's "Owner" could stand in for a pinned "owner".
func (t *template) lacks(name string) bool {
	return t == nil || !slices.ContainsFunc(t.Order().Keys, func(key string) bool { return strings.EqualFold(key, name) })
}

func (s *mcpStep) arguments(r *run) (protocol.Raw, error) {
	if s.params == nil && s.fixed == nil && s.kind == protocol.Tool {
		return r.params.json()
	}
	fields, err := s.fields(r)
	if s.kind == protocol.Prompt {
		fields = protocol.TextArguments(fields)
	}
	return fields.Raw(), err
}

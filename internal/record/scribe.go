package record

import (
	"errors"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// maxDepth is well within what the loader reads.
const maxDepth = 500

var errTooDeep = errors.New("a value that is nested too deeply")

// scribe turns JSON into config values with no secret in them.
type scribe struct {
	// known has the proxy's secrets, and caller the credentials of one request, which an upstream may echo.
	known  *mask.Masker
	caller mask.Masker
}

func newScribe(known *mask.Masker, req *routes.Request) *scribe {
	s := &scribe{known: known}
	_, credential, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	s.caller.Add(req.Caller.Token, credential, req.Header.Get("X-API-Key"), req.Header.Get("Cookie"))
	return s
}

func (s *scribe) text(text string) string { return s.caller.Text(s.known.Text(text)) }

// call gives one entry of a replay as YAML, and the key of its params.
func (s *scribe) call(params protocol.Raw, notices []protocol.Raw, result routes.Result, problem *protocol.Error) (match string, text []byte, err error) {
	var entry protocol.Object
	if sent, _ := protocol.ParseObject(params); len(sent) > 0 {
		entry = entry.With("params", params)
	}
	if len(notices) > 0 {
		entry = entry.With("notify", protocol.List(notices))
	}
	if problem != nil {
		entry = entry.With("error", protocol.Object{}.With("code", protocol.Int(problem.Code)).
			With("message", protocol.Quote(problem.Message)).With("data", problem.Data).Raw())
	} else {
		entry = entry.With("result", withMeta(result.Fields, result.Meta).Raw())
	}
	n, err := nodeOf(entry.Raw())
	if err != nil {
		return "", nil, err
	}
	// A secret that happens to be a word of the config language must not garble the file.
	values := []*config.Node{n.Get("params"), n.Get("result"), n.Get("error").Get("message"), n.Get("error").Get("data")}
	if notify := n.Get("notify"); notify != nil {
		for _, notice := range notify.Items {
			values = append(values, notice.Get("method"), notice.Get("params"))
		}
	}
	for _, value := range values {
		if err := s.scrub(value, 0); err != nil {
			return "", nil, err
		}
	}
	text, err = n.YAML(2)
	return routes.ParamsKey(n.Get("params").Value()), text, err
}

func (s *scribe) value(raw protocol.Raw) (*config.Node, error) {
	n, err := nodeOf(raw)
	if err != nil {
		return nil, err
	}
	return n, s.scrub(n, 0)
}

func nodeOf(raw protocol.Raw) (*config.Node, error) {
	if n, problems := config.Parse("recorded.json", raw); !problems.HasErrors() {
		return n, nil
	}
	// An upstream may repeat a key or send bad UTF-8, which a config can't hold. This is what a client makes of that.
	v, err := protocol.Decode(raw)
	if err != nil {
		return nil, errTooDeep
	}
	return config.NodeOf(v, config.Pos{}), nil
}

// scrub masks a value part by part, so that its shape survives. N may be nil.
func (s *scribe) scrub(n *config.Node, depth int) error {
	switch {
	case n == nil:
		return nil
	case depth > maxDepth:
		return errTooDeep
	case n.Kind == config.String || n.Kind == config.Number:
		if masked := s.text(n.Text); masked != n.Text {
			n.Kind, n.Text = config.String, masked
		}
	}
	for _, item := range n.Items {
		if err := s.scrub(item, depth+1); err != nil {
			return err
		}
	}
	for i, f := range n.Fields {
		if key := s.text(f.Key); key != f.Key {
			for n.Get(key) != nil {
				key += "*"
			}
			n.Fields[i].Key = key
		}
		if err := s.scrub(f.Value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// escape keeps text from being evaluated, or taken for a shell variable, in a setting.
func escape(n *config.Node) *config.Node {
	n.Text = strings.ReplaceAll(n.Text, "${", `${{ "${" }}`)
	for _, item := range n.Items {
		escape(item)
	}
	for _, f := range n.Fields {
		escape(f.Value)
	}
	return n
}

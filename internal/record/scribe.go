package record

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/steps"
)

// maxDepth is well within what the loader reads.
const maxDepth = 500

var errTooDeep = errors.New("a value that is nested too deeply")

// scribe turns JSON into config values with no secret in them.
type scribe struct {
	masker *mask.Masker
	// masked counts the texts that it has changed.
	masked int
}

func (s *scribe) text(text string) string {
	masked := s.masker.Text(text)
	if masked != text {
		s.masked++
	}
	return masked
}

// binary masks the bytes in base64 text.
func (s *scribe) binary(text string) string {
	data, err := base64.StdEncoding.DecodeString(text)
	if masked := s.masker.Bytes(data); err == nil && !bytes.Equal(masked, data) {
		s.masked++
		return base64.StdEncoding.EncodeToString(masked)
	}
	return text
}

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
		entry = entry.With("error", problem.Object().Raw())
	} else {
		entry = entry.With("result", withMeta(result.Fields, result.Meta).Raw())
	}
	n, err := nodeOf(entry.Raw())
	if err != nil {
		return "", nil, err
	}
	// A secret that happens to be a word of the config language must not garble the file.
	if err := s.scrub(n.Get("params"), 0); err != nil {
		return "", nil, err
	}
	match = steps.ParamsKey(n.Get("params").Value())
	if s.masked > 0 {
		match += " masked"
		n.Fields = slices.Insert(n.Fields, 1, node.Field{Key: "masked", Value: node.Of(true, node.Pos{})})
	}
	values := []*node.Node{n.Get("result"), n.Get("error").Get("message"), n.Get("error").Get("data")}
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
	return match, text, err
}

func (s *scribe) value(raw protocol.Raw) (*node.Node, error) {
	n, err := nodeOf(raw)
	if err != nil {
		return nil, err
	}
	return n, s.scrub(n, 0)
}

func nodeOf(raw protocol.Raw) (*node.Node, error) {
	if n, problems := node.Parse("recorded.json", raw); !problems.HasErrors() {
		return n, nil
	}
	// An upstream may repeat a key or send bad UTF-8, which a config can't hold. This is what a client makes of that.
	v, err := protocol.Decode(raw)
	if err != nil {
		return nil, errTooDeep
	}
	return node.Of(v, node.Pos{}), nil
}

// scrub masks a value part by part, so that its shape survives. N may be nil.
func (s *scribe) scrub(n *node.Node, depth int) error {
	switch {
	case n == nil:
		return nil
	case depth > maxDepth:
		return errTooDeep
	case n.Kind == node.String || n.Kind == node.Number:
		if masked := s.text(n.Text); masked != n.Text {
			n.Kind, n.Text = node.String, masked
		}
	}
	for _, item := range n.Items {
		if err := s.scrub(item, depth+1); err != nil {
			return err
		}
	}
	for i, f := range n.Fields {
		// These are where the protocol has the bytes of a resource, an image or a sound.
		if (f.Key == "blob" || f.Key == "data") && f.Value.Kind == node.String {
			f.Value.Text = s.binary(f.Value.Text)
		}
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
func escape(n *node.Node) *node.Node {
	n.Text = strings.ReplaceAll(n.Text, "${", `${{ "${" }}`)
	for _, item := range n.Items {
		escape(item)
	}
	for _, f := range n.Fields {
		escape(f.Value)
	}
	return n
}

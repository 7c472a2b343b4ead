package record

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// maxDepth is well within what the loader reads.
const maxDepth = 500

var errTooDeep = errors.New("a value that is nested too deeply")

// redactor turns JSON into config values with no secret in them.
type redactor struct {
	masker *mask.Masker
	// masked counts the texts that it has changed.
	masked int
	// err is set once a value was too deep to be masked whole, and so must not be written.
	err error
}

func (r *redactor) maskText(text string) string {
	masked := r.masker.Text(text)
	if masked != text {
		r.masked++
	}
	return masked
}

// maskBase64 masks the bytes in base64 text.
func (r *redactor) maskBase64(text string) string {
	data, err := base64.StdEncoding.DecodeString(text)
	if masked := r.masker.Bytes(data); err == nil && !bytes.Equal(masked, data) {
		r.masked++
		return base64.StdEncoding.EncodeToString(masked)
	}
	return text
}

// encodeCall gives one entry of a replay as YAML.
func (r *redactor) encodeCall(params protocol.Raw, notifications []protocol.Raw, result routes.Result, problem *protocol.Error) (call recordedCall, err error) {
	var entry protocol.Object
	if sent, _ := protocol.ParseObject(params); len(sent) > 0 {
		entry = entry.With("params", params)
	}
	if len(notifications) > 0 {
		entry = entry.With("notify", protocol.List(notifications))
	}
	if problem != nil {
		entry = entry.With("error", problem.Object().Raw())
	} else {
		entry = entry.With("result", withMeta(result.Fields, result.Meta).Raw())
	}
	n, err := nodeOf(entry.Raw())
	if err != nil {
		return call, err
	}
	// A secret that happens to be a word of the config language must not garble the file.
	r.redact(n.Get("params"), 0)
	call.params, _ = n.Get("params").Value().(map[string]any)
	call.masked = r.masked > 0
	if call.masked {
		n.Fields = slices.Insert(n.Fields, 1, node.Field{Key: "masked", Value: node.Of(true, node.Pos{})})
	}
	r.redact(n.Get("result"), 0)
	r.redact(n.Get("error").Get("message"), 0)
	r.redact(n.Get("error").Get("data"), 0)
	if notify := n.Get("notify"); notify != nil {
		for _, notice := range notify.Items {
			r.redact(notice.Get("method"), 0)
			r.redact(notice.Get("params"), 0)
		}
	}
	if r.err != nil {
		return call, r.err
	}
	text, err := n.YAML(2)
	call.reply = &recordedReply{text: text, answerAt: answerStart(text), failed: problem != nil || result.Fields.True("isError")}
	return call, err
}

// answerStart measures the params with which the text of an entry starts, if it has any.
func answerStart(text []byte) (length int) {
	for line := range bytes.Lines(text) {
		if key, _, _ := bytes.Cut(line, []byte(":")); slices.Contains([]string{"notify", "result", "error"}, string(key)) {
			break
		}
		length += len(line)
	}
	return length
}

func (r *redactor) redacted(raw protocol.Raw) (*node.Node, error) {
	n, err := nodeOf(raw)
	if err != nil {
		return nil, err
	}
	own := redactor{masker: r.masker}
	own.redact(n, 0)
	return n, own.err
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

// redact masks a value part by part, so that its shape survives. N may be nil.
func (r *redactor) redact(n *node.Node, depth int) {
	switch {
	case n == nil:
		return
	case depth > maxDepth:
		r.err = errTooDeep
		return
	case n.Kind == node.String || n.Kind == node.Number:
		if masked := r.maskText(n.Text); masked != n.Text {
			n.Kind, n.Text = node.String, masked
		}
	}
	for _, item := range n.Items {
		r.redact(item, depth+1)
	}
	for i, f := range n.Fields {
		// These are where the protocol has the bytes of a resource, an image or a sound.
		if (f.Key == "blob" || f.Key == "data") && f.Value.Kind == node.String {
			f.Value.Text = r.maskBase64(f.Value.Text)
		}
		if key := r.maskText(f.Key); key != f.Key {
			for n.Get(key) != nil {
				key += "*"
			}
			n.Fields[i].Key = key
		}
		r.redact(f.Value, depth+1)
	}
}

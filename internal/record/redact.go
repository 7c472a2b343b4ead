package record

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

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
	// Only values are redacted: a secret that happens to be a word of the config language must not garble the file.
	var entry protocol.Object
	if sent, _ := protocol.ParseObject(params); len(sent) > 0 {
		entry = entry.With("params", r.redact(params))
		call.params, _ = entry.Object("params").Map() // r.err says if it is not JSON
	}
	call.masked = r.masked > 0
	if call.masked {
		entry = entry.With("masked", protocol.Raw("true"))
	}
	if len(notifications) > 0 {
		notices := make([]protocol.Raw, len(notifications))
		for i, raw := range notifications {
			notice, _ := protocol.ParseObject(raw) // Send made it
			notices[i] = r.redactFields(notice, "method", "params")
		}
		entry = entry.With("notify", protocol.List(notices))
	}
	if problem != nil {
		entry = entry.With("error", r.redactFields(problem.Object(), "message", "data"))
	} else {
		entry = entry.With("result", r.redact(withMeta(result.Fields, result.Meta).Raw()))
	}
	if r.err != nil {
		return call, r.err
	}
	text, err := node.JSONToYAML(entry.Raw(), 2)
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
	own := redactor{masker: r.masker}
	raw = own.redact(raw)
	if own.err != nil {
		return nil, own.err
	}
	n, _ := node.Parse("recorded.json", raw) // redact wrote it
	return n, nil
}

func (r *redactor) redactFields(object protocol.Object, names ...string) protocol.Raw {
	for _, name := range names {
		if value := object.Get(name); value != nil {
			object = object.With(name, r.redact(value))
		}
	}
	return object.Raw()
}

// redact masks a value part by part, so that its shape survives, and gives compact JSON. It builds no tree, which
// would take some thirty times the size of small values.
func (r *redactor) redact(raw protocol.Raw) protocol.Raw {
	if !jsontext.Value(raw).IsValid() {
		// An upstream may repeat a key or send bad UTF-8, which a config can't hold. This is what a client makes of that.
		v, err := protocol.Decode(raw)
		if err == nil {
			raw, err = protocol.Marshal(v)
		}
		if err != nil {
			r.err = errTooDeep
			return nil
		}
	}
	c := maskedCopy{redactor: r, raw: raw, dec: jsontext.NewDecoder(bytes.NewBuffer(raw)), out: make([]byte, 0, len(raw))}
	c.value("")
	return c.out
}

// maskedCopy copies valid JSON from raw, which dec reads, to out.
type maskedCopy struct {
	*redactor
	raw, out []byte
	dec      *jsontext.Decoder
}

// next gives the kind and the text of the next token.
func (c *maskedCopy) next() (jsontext.Kind, string) {
	token, err := c.dec.ReadToken()
	c.err = cmp.Or(c.err, err)
	return token.Kind(), token.String()
}

// value copies the next value. Key is "" unless it is that of a field.
func (c *maskedCopy) value(key string) {
	if c.dec.StackDepth() > maxDepth {
		c.err = errTooDeep
		return
	}
	switch kind, text := c.next(); kind {
	case '[':
		c.members('[', ']', func() { c.value("") })
	case '{':
		c.object()
	case '"':
		// These are where the protocol has the bytes of a resource, an image or a sound.
		if key == "blob" || key == "data" {
			text = c.maskBase64(text)
		}
		c.quote(c.maskText(text))
	case '0':
		if masked := c.maskText(text); masked != text {
			c.quote(masked)
			break
		}
		fallthrough
	default:
		c.out = append(c.out, text...)
	}
}

func (c *maskedCopy) quote(text string) {
	c.out, _ = jsontext.AppendQuote(c.out, text) // The only error is bad UTF-8, which it has replaced.
}

// members copies the rest of a map or list whose opening bracket has been read.
func (c *maskedCopy) members(opening, closing byte, copyMember func()) {
	c.out = append(c.out, opening)
	for first := true; c.err == nil && c.dec.PeekKind() != jsontext.Kind(closing); first = false {
		if !first {
			c.out = append(c.out, ',')
		}
		copyMember()
	}
	c.next()
	c.out = append(c.out, closing)
}

// object makes a masked key longer until it differs from every other.
func (c *maskedCopy) object() {
	start := c.dec.InputOffset() - 1
	var taken map[string]bool // nil until a key is masked
	c.members('{', '}', func() {
		_, key := c.next()
		masked := c.maskText(key)
		if masked != key {
			if taken == nil {
				taken = keysOf(c.raw[start:])
			}
			for taken[masked] {
				masked += "*"
			}
			taken[key], taken[masked] = false, true
		}
		c.quote(masked)
		c.out = append(c.out, ':')
		c.value(key)
	})
}

// keysOf gives the keys of the valid JSON object with which text starts.
func keysOf(text []byte) map[string]bool {
	object, _ := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue()
	keys := map[string]bool{}
	for key := range protocol.FieldsOf(protocol.Raw(object)) {
		keys[key] = true
	}
	return keys
}

package mask

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/protocol"
)

// Filter masks the secrets of some sets. What holds none comes back as it is, neither decoded nor copied.
type Filter []*Set

// With gives the filter with one more set, which may be nil.
func (f Filter) With(set *Set) Filter {
	if set == nil {
		return f
	}
	return append(f, set)
}

// span is where a secret is written: data[start:end].
type span struct{ start, end int }

// find gives the places of secrets in order, with those that overlap joined.
func (f Filter) find(data []byte) []span {
	var found []span
	for _, set := range f {
		found = set.find(found, data)
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := found[:0]
	for _, s := range found {
		if last := len(joined) - 1; last >= 0 && s.start < joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// Finds reports whether data holds a secret.
func (f Filter) Finds(data []byte) bool { return len(f.find(data)) > 0 }

// Bytes gives data with stars in place of each secret.
func (f Filter) Bytes(data []byte) []byte {
	found := f.find(data)
	if len(found) == 0 {
		return data
	}
	masked, done := make([]byte, 0, len(data)), 0
	for _, s := range found {
		masked = append(append(masked, data[done:s.start]...), Stars...)
		done = s.end
	}
	return append(masked, data[done:]...)
}

// Text is Bytes for a string.
func (f Filter) Text(text string) string {
	if len(f) == 0 {
		return text
	}
	return string(f.Bytes([]byte(text)))
}

// Object masks the names and values of an object's members, and reports whether it found anything. It leaves o as it is.
func (f Filter) Object(o protocol.Object) (_ protocol.Object, changed bool) {
	if len(f) == 0 {
		return o, false
	}
	for i, m := range o {
		masked := protocol.Member{Name: m.Name, Value: f.JSON(m.Value)}
		if slices.ContainsFunc(f, func(set *Set) bool { return len(m.Name) >= set.shortest }) {
			masked.Name = f.Text(m.Name)
		}
		if masked.Name == m.Name && bytes.Equal(masked.Value, m.Value) {
			continue
		}
		if !changed {
			o, changed = slices.Clone(o), true
		}
		o[i] = masked
	}
	return o, changed
}

// JSON masks a JSON value, and changes only the strings and numbers that hold a secret. Such a number becomes a string.
func (f Filter) JSON(raw protocol.Raw) protocol.Raw {
	found := f.find(raw)
	if len(found) == 0 {
		return raw
	}
	masked, done := make(protocol.Raw, 0, len(raw)), 0
	tokens := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for len(found) > 0 {
		token, err := nextScalar(tokens)
		if err != nil {
			break
		}
		end := int(tokens.InputOffset())
		start := end - len(token)
		for len(found) > 0 && found[0].end <= start {
			found = found[1:]
		}
		if len(found) == 0 || found[0].start >= end {
			continue
		}
		// A secret that is itself JSON may lie across several tokens.
		replacement := protocol.Quote(Stars)
		if text, isString := protocol.Unquote(token); isString && (found[0].start > start || found[0].end < end) {
			replacement = protocol.Quote(f.textInJSON(text))
		}
		masked = append(append(masked, raw[done:start]...), replacement...)
		done = end
	}
	return append(masked, raw[done:]...)
}

// nextScalar gives the next string or number, be it a name or a value.
func nextScalar(tokens *jsontext.Decoder) (protocol.Raw, error) {
	for {
		if kind := tokens.PeekKind(); kind == '"' || kind == '0' {
			return tokens.ReadValue()
		}
		if _, err := tokens.ReadToken(); err != nil {
			return nil, err
		}
	}
}

// textInJSON is Text, but a string that is a file in base64, or JSON in its turn, stays one.
func (f Filter) textInJSON(text string) string {
	if inner := protocol.Raw(text); (inner.Kind() == '{' || inner.Kind() == '[') && inner.IsValid() {
		return string(f.JSON(inner))
	}
	if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		if masked := f.Bytes(data); !bytes.Equal(masked, data) {
			text = base64.StdEncoding.EncodeToString(masked)
		}
	}
	return f.Text(text)
}

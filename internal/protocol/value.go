// Package protocol is the MCP wire: JSON values, JSON-RPC messages, errors, names, framing and revisions.
//
// A JSON value is nil, bool, string, int, float64, Number, []any or map[string]any. Expressions may also
// hold []byte, which is written as base64, and Partial. Append accepts Raw.
package protocol

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Raw is JSON text that is passed along without being decoded.
type Raw = jsontext.Value

// Number is a number that neither int nor float64 would write back as it was read: 1.10, 1e3 or 25 digits.
type Number = stdjson.Number

// reader is a reusable decoder over bytes in memory, which it reads in place.
type reader struct {
	jsontext.Decoder
	buf  bytes.Buffer
	data []byte
	// keys has recent keys by their hash, so that the objects of a list share them.
	keys [256]string
	// items has those of the lists that are being decoded, until their lengths are known.
	items []any
	// openLists counts the lists around the value that is being read.
	openLists int
	// lengths has those of long lists and objects by where they start, if the data has been measured.
	lengths map[int64]int
}

var (
	readers = sync.Pool{New: func() any { return new(reader) }}

	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func newReader(data []byte, opts []jsontext.Options) *reader {
	r := readers.Get().(*reader)
	r.data = data
	r.buf = *bytes.NewBuffer(data)
	r.Reset(&r.buf, opts...)
	return r
}

func (r *reader) release() {
	r.data, r.buf, r.lengths, r.openLists = nil, bytes.Buffer{}, nil, 0
	clear(r.items) // after an error
	if r.items = r.items[:0]; cap(r.items) > 4*longLength {
		r.items = nil
	}
	r.Reset(&r.buf)
	readers.Put(r)
}

// raw reads the next value, as a slice of the input.
func (r *reader) raw() (Raw, error) {
	v, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(r.InputOffset())
	return r.data[end-len(v) : end : end], nil
}

func (r *reader) end() error {
	if len(bytes.TrimLeft(r.data[r.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("unexpected text after the JSON value")
	}
	return nil
}

// ParseNumber gives a JSON number as an int or a float64 if that keeps its digits, and otherwise as a Number.
func ParseNumber(text string) any {
	if isInteger(text) {
		if n, err := strconv.Atoi(text); err == nil && text != "-0" {
			return n
		}
		return Number(text)
	}
	var buf [32]byte
	if f, err := strconv.ParseFloat(text, 64); err == nil && string(jsontext.AppendFloat(buf[:0], f, 64)) == text {
		return f
	}
	return Number(text)
}

func isInteger(text string) bool {
	for i := range len(text) {
		if c := text[i]; c == '.' || c == 'e' || c == 'E' {
			return false
		}
	}
	return true
}

// Unquote gives the text of a JSON string, and false for any other value.
func Unquote(raw Raw) (string, bool) {
	if len(raw) < 2 || raw[0] != '"' {
		return "", false
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1]), true
	}
	// The only error left after parsing is bad UTF-8, which comes back as U+FFFD.
	text, _ := jsontext.AppendUnquote(nil, raw)
	return string(text), true
}

// TypeName is what JSON Schema calls the type of v.
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case int:
		return "integer"
	case float64, Number:
		return "number"
	case []any:
		return "array"
	case []byte:
		return "bytes"
	}
	return "object"
}

// Clone copies the maps and lists of a value, at every depth.
func Clone(v any) any { return MapLeaves(v, func(leaf any) any { return leaf }) }

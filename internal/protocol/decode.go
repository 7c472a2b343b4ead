package protocol

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// shortData is the most JSON that is decoded first and charged for afterwards. Any more is measured first.
	shortData = 4 << 10
	// longLength is the length from which measuring notes that of a list or an object, so that it need not grow.
	longLength = 256
	// longKey is the length from which a key is not shared.
	longKey = 64
)

// Decode parses JSON into a value. Of two equal keys the last wins, and bad UTF-8 becomes U+FFFD:
// what clients send has been through ParseMessage, which refuses both.
// What a call receives goes through budget.Decode, which charges for it.
func Decode(data []byte) (any, error) { return decode(data, SelectAll, nil) }

// Decode is the package's Decode for the selected parts. It tells charge how much memory they take, once, and before
// it builds them unless they are small. An error of charge is returned as it is.
func (s *Selection) Decode(data []byte, charge func(bytes int) error) (any, error) {
	if len(data) <= shortData {
		v, err := decode(data, s, nil)
		if err != nil {
			return nil, err
		}
		return v, charge(Size(v))
	}
	r := newReader(data, lenient)
	lengths := map[int64]int{}
	r.lengths = lengths
	size, err := r.measure(s)
	if err = r.finish(err); err == nil {
		err = charge(size)
	}
	if err != nil {
		return nil, err
	}
	return decode(data, s, lengths)
}

func decode(data []byte, s *Selection, lengths map[int64]int) (any, error) {
	r := newReader(data, lenient)
	r.lengths = lengths
	v, err := r.value(s)
	if err = r.finish(err); err != nil {
		return nil, err
	}
	return v, nil
}

// finish releases a reader that has read one value, with this error, and gives the error of the whole text.
func (r *reader) finish(err error) error {
	defer r.release()
	switch {
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	case err != nil:
		return err
	}
	return r.end()
}

func (r *reader) value(s *Selection) (any, error) {
	if s == nil {
		_, err := r.ReadValue()
		return nil, err
	}
	tok, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	switch tok.Kind() {
	case '"':
		return tok.String(), nil
	case '0':
		return ParseNumber(tok.String()), nil
	case 't', 'f':
		return tok.Bool(), nil
	case '{':
		return r.fields(s)
	case '[':
		return r.list(s)
	}
	return nil, nil
}

// fields decodes the rest of an object.
func (r *reader) fields(s *Selection) (any, error) {
	if r.makesPartial(s) {
		return r.partial(s)
	}
	object := make(map[string]any, r.lengths[r.InputOffset()])
	return object, r.selectedFields(s, func(name string, v any) { object[name] = v })
}

// selectedFields reads the rest of an object, and calls set with each field that it keeps.
func (r *reader) selectedFields(s *Selection, set func(name string, v any)) error {
	for r.PeekKind() != '}' {
		key, _, err := r.key()
		if err != nil {
			return err
		}
		inner := s.Field(key)
		v, err := r.value(inner)
		if err != nil {
			return err
		}
		if inner != nil || s.keys {
			set(key, v)
		}
	}
	_, err := r.ReadToken()
	return err
}

// list decodes the rest of a list, into a slice with no room to spare.
func (r *reader) list(s *Selection) (any, error) {
	list, start := make([]any, r.lengths[r.InputOffset()]), len(r.items)
	r.openLists++
	for i := 0; r.PeekKind() != ']'; i++ {
		item, err := r.value(s.item(i))
		switch {
		case err != nil:
			return nil, err
		case i < len(list):
			list[i] = item
		default:
			r.items = append(r.items, item)
		}
	}
	r.openLists--
	if items := r.items[start:]; len(items) > 0 {
		list = make([]any, len(items))
		copy(list, items)
		clear(items)
		r.items = r.items[:start]
	}
	_, err := r.ReadToken()
	return list, err
}

// key reads an object's next key. Shared means that it took no new memory.
func (r *reader) key() (key string, shared bool, err error) {
	raw, err := r.ReadValue()
	if err != nil {
		return "", false, err
	}
	text := raw[1 : len(raw)-1]
	recent := &r.keys[uint8(crc32.ChecksumIEEE(text))]
	switch {
	case *recent == string(text):
		return *recent, true, nil
	case bytes.IndexByte(text, '\\') >= 0 || !utf8.Valid(text):
		unquoted, _ := jsontext.AppendUnquote(nil, raw) // bad UTF-8 comes back as U+FFFD
		return string(unquoted), false, nil
	case len(text) >= longKey:
		return string(text), false, nil
	}
	*recent = string(text)
	return *recent, false, nil
}

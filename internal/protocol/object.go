package protocol

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is one key of an Object, with its value as it was written.
type Member struct {
	Name  string
	Value Raw
}

// Object is a JSON object opened one level deep. It keeps order, unknown fields and long numbers, which makes it
// the form for anything that is edited in passing. With and Without leave their receiver unchanged.
type Object []Member

var errNotObject = errors.New("not a JSON object")

// ParseObject opens a JSON object. Its values are slices of data. No data at all is an empty object.
func ParseObject(data []byte) (Object, error) {
	if len(data) == 0 {
		return nil, nil
	}
	r := newReader(data, lenient)
	defer r.release()
	object, err := r.object()
	if err != nil {
		return nil, err
	}
	return object, r.end()
}

// members calls visit with each key of the next object; visit reads that key's value.
func (r *reader) members(visit func(name string) error) error {
	open, err := r.ReadToken()
	if err != nil {
		return err
	}
	if open.Kind() != '{' {
		return errNotObject
	}
	for r.PeekKind() != '}' {
		name, err := r.ReadValue()
		if err != nil {
			return err
		}
		if err := visit(intern(name)); err != nil {
			return err
		}
	}
	_, err = r.ReadToken()
	return err
}

func (r *reader) object() (object Object, err error) {
	err = r.members(func(name string) error {
		v, err := r.raw()
		if object == nil {
			object = make(Object, 0, 4)
		}
		object = append(object, Member{name, v})
		return err
	})
	return object, err
}

// commonKeys are those that nearly every message has.
var commonKeys = [...]string{
	"jsonrpc", "id", "method", "params", "result", "name", "arguments", "content", "resultType", "_meta",
	MetaVersion, MetaClientInfo, MetaCapabilities, MetaServerInfo,
}

// intern gives the text of a key, with no allocation for a common one.
func intern(name jsontext.Value) string {
	for _, key := range &commonKeys {
		if key == string(name[1:len(name)-1]) {
			return key
		}
	}
	text, _ := Unquote(name)
	return text
}

// ParseList opens a JSON array one level deep. No data at all is an empty list.
func ParseList(data []byte) ([]Raw, error) {
	if len(data) == 0 {
		return nil, nil
	}
	r := newReader(data, lenient)
	defer r.release()
	if open, err := r.ReadToken(); err != nil || open.Kind() != '[' {
		return nil, errors.New("not a JSON array")
	}
	var list []Raw
	for r.PeekKind() != ']' {
		item, err := r.raw()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	if _, err := r.ReadToken(); err != nil {
		return nil, err
	}
	return list, r.end()
}

// List joins values into a JSON array.
func List(items []Raw) Raw {
	size := 2
	for _, item := range items {
		size += len(item) + 1
	}
	list := append(make(Raw, 0, size), '[')
	for i, item := range items {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, item...)
	}
	return append(list, ']')
}

// Get gives a member's value, or nil.
func (o Object) Get(name string) Raw {
	for i := range o {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return nil
}

// Text gives a member that is a string, or "".
func (o Object) Text(name string) string {
	text, _ := Unquote(o.Get(name))
	return text
}

// True reports whether a member is true.
func (o Object) True(name string) bool { return string(o.Get(name)) == "true" }

// Object opens a member that is an object, or gives nil.
func (o Object) Object(name string) Object {
	inner, _ := ParseObject(o.Get(name))
	return inner
}

// List opens a member that is an array, or gives nil.
func (o Object) List(name string) []Raw {
	list, _ := ParseList(o.Get(name))
	return list
}

// With gives the object with a member set, in its old place if it had one. A nil value changes nothing.
func (o Object) With(name string, value Raw) Object {
	if value == nil || bytes.Equal(o.Get(name), value) {
		return o
	}
	out := append(make(Object, 0, len(o)+1), o...)
	for i := range out {
		if out[i].Name == name {
			out[i].Value = value
			return out
		}
	}
	return append(out, Member{name, value})
}

// WithText is With for a string. Empty text changes nothing.
func (o Object) WithText(name, text string) Object {
	if text == "" {
		return o
	}
	return o.With(name, Quote(text))
}

// Without gives the object less the named members.
func (o Object) Without(names ...string) Object {
	return o.Filter(func(name string) bool { return !slices.Contains(names, name) })
}

// Filter gives the members whose names keep accepts.
func (o Object) Filter(keep func(name string) bool) Object {
	for i := range o {
		if keep(o[i].Name) {
			continue
		}
		out := o[:i:i]
		for _, m := range o[i+1:] {
			if keep(m.Name) {
				out = append(out, m)
			}
		}
		return out
	}
	return o
}

// appendMembers writes the members into the object that is open at the end of dst.
func (o Object) appendMembers(dst []byte) []byte {
	for _, m := range o {
		dst = append(AppendKey(dst, m.Name), m.Value...)
	}
	return dst
}

// Append writes the object as JSON.
func (o Object) Append(dst []byte) []byte {
	return append(o.appendMembers(append(dst, '{')), '}')
}

// Size is about how many bytes Append writes.
func (o Object) Size() int {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	return size
}

// Raw gives the object as JSON.
func (o Object) Raw() Raw { return o.Append(make([]byte, 0, o.Size())) }

// Map decodes every member.
func (o Object) Map() (map[string]any, error) {
	object := make(map[string]any, len(o))
	for _, m := range o {
		v, err := Decode(m.Value)
		if err != nil {
			return nil, err
		}
		object[m.Name] = v
	}
	return object, nil
}

// Order gives the order of the object's own keys.
func (o Object) Order() *Order {
	order := &Order{Keys: make([]string, len(o))}
	for i, m := range o {
		order.Keys[i] = m.Name
	}
	return order
}

// WithoutLookalikes drops the keys that are one of these names in another letter case. A server that matches keys
// that way would read them in place of the ones that were checked.
func (o Object) WithoutLookalikes(names ...string) Object {
	return o.Filter(func(key string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return key != name && strings.EqualFold(key, name) })
	})
}

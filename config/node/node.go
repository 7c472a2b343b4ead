// Package node reads and writes YAML and JSON as values that know their position, and reports problems at those
// positions. Sources records the files that a load read.
package node

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/protocol"
)

// Kind is the JSON type of a Node.
type Kind int

// The kinds of Node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
)

// String names the kind as a message would: "a list".
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "text", "a list", "a map"}[k]
}

// Node is a JSON value that knows where it was written. Aliases share nodes, so a Node is read-only.
type Node struct {
	Kind Kind
	Pos  Pos
	// Text is a scalar's value. A Bool is "true" or "false", and a Number is valid JSON with the digits as typed.
	Text   string
	Items  []*Node
	Fields []Field

	// packed is the JSON of a recorded result, which has no Fields: only JSON and Value can read it.
	packed []byte
	// source is the file's text from the start of this scalar onward.
	source string
	// spelling is how the author typed it, where Text had to differ, as for 0x1F or True.
	spelling string
	// bytes marks a String that Of made of bytes.
	bytes bool
	// Loose marks text from a variable or flag, whose type is decided by the field that it lands in.
	Loose bool
	// Final marks the outcome of an expression, which is never evaluated again, and Secret one that may hold a secret.
	Final, Secret bool
	// StandIn marks the outcome of an expression that read a secret or a variable which is unset.
	StandIn bool
	// Flawed marks a node in which the parser has reported an error.
	Flawed bool
	// AnswerLostAt is where a layer replaced a route's body that always answers with one that may not; zero otherwise.
	AnswerLostAt Pos
}

// Field is one key of an Object. Pos is the key's position.
type Field struct {
	Key string
	Pos Pos
	// The tag keeps koanf from copying the value, which would write out every alias and lose what nodes know of their source.
	Value *Node `copy:"shallow"`
}

// Get returns the value of key, or nil if there is none. n may be nil.
func (n *Node) Get(key string) *Node { return n.Lookup(key).Value }

// Lookup returns the field with this key, or the zero Field. n may be nil.
func (n *Node) Lookup(key string) Field {
	if n != nil {
		for _, f := range n.Fields {
			if f.Key == key {
				return f
			}
		}
	}
	return Field{}
}

// Spelling returns a scalar as it was typed.
func (n *Node) Spelling() string { return cmp.Or(n.spelling, n.Text) }

// IsScalar reports whether n is a boolean, a number or text. Null is not a scalar.
func (n *Node) IsScalar() bool { return n.Kind != Null && n.Kind < List }

// JSON returns compact JSON with keys in the author's order, or nil for a nil Node. The caller must not change it.
func (n *Node) JSON() []byte {
	if n == nil {
		return nil
	}
	if n.packed != nil {
		return n.packed
	}
	return n.appendJSON(nil)
}

func (n *Node) appendJSON(b []byte) []byte {
	switch n.Kind {
	case Null:
		return append(b, "null"...)
	case String:
		if n.bytes {
			return appendQuoted(b, base64.StdEncoding.EncodeToString([]byte(n.Text)))
		}
		return appendQuoted(b, n.Text)
	case List:
		b = append(b, '[')
		for i, item := range n.Items {
			if i > 0 {
				b = append(b, ',')
			}
			b = item.appendJSON(b)
		}
		return append(b, ']')
	case Object:
		if n.packed != nil {
			return append(b, n.packed...)
		}
		b = append(b, '{')
		for i, f := range n.Fields {
			if i > 0 {
				b = append(b, ',')
			}
			b = f.Value.appendJSON(append(appendQuoted(b, f.Key), ':'))
		}
		return append(b, '}')
	}
	return append(b, n.Text...)
}

func appendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // The only error is bad UTF-8, which it has replaced.
	return b
}

// Value returns nil, a bool, string, []byte, int, float64, []any or map[string]any. A number that would not be
// written back with the same digits is a json.Number.
func (n *Node) Value() any {
	if n == nil {
		return nil
	}
	switch n.Kind {
	case Bool:
		return n.Text == "true"
	case String:
		if n.bytes {
			return []byte(n.Text)
		}
		return n.Text
	case Number:
		return protocol.ParseNumber(n.Text)
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	case Object:
		if n.packed != nil {
			v, _ := protocol.Decode(n.packed) // appendJSON wrote it
			return v
		}
		fields := make(map[string]any, len(n.Fields))
		for _, f := range n.Fields {
			fields[f.Key] = f.Value.Value()
		}
		return fields
	}
	return nil
}

// Locate returns the position of the deepest node along path, whose parts are keys and list indexes.
// With key set it returns the position of that node's key, if it has one.
func (n *Node) Locate(path []string, key bool) Pos {
	if n == nil {
		return Pos{}
	}
	pos := n.Pos
	for _, part := range path {
		if f := n.Lookup(part); f.Value != nil {
			n, pos = f.Value, f.Value.Pos
			if key {
				pos = f.Pos
			}
		} else if i, err := strconv.Atoi(part); err == nil && i >= 0 && i < len(n.Items) {
			n, pos = n.Items[i], n.Items[i].Pos
		} else {
			break
		}
	}
	return pos
}

// Of makes a Node of a JSON value, with every part at pos and map keys sorted.
// Bytes become a String that holds them as they are.
func Of(v any, pos Pos) *Node {
	n := &Node{Pos: pos}
	switch v := v.(type) {
	case nil:
	case bool:
		n.Kind, n.Text = Bool, strconv.FormatBool(v)
	case string:
		n.Kind, n.Text = String, v
	case []byte:
		n.Kind, n.Text, n.bytes = String, string(v), true
	case int:
		n.Kind, n.Text = Number, strconv.Itoa(v)
	case []any:
		n.Kind, n.Items = List, make([]*Node, len(v))
		for i, item := range v {
			n.Items[i] = Of(item, pos)
		}
	case map[string]any:
		n.Kind = Object
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Fields = append(n.Fields, Field{key, pos, Of(v[key], pos)})
		}
	case json.Number:
		n.Kind, n.Text = Number, string(v)
	default:
		n.Kind, n.Text = String, fmt.Sprint(v)
		if _, ok := v.(time.Duration); ok {
			break // A duration reads better as 1m30s than as its nanoseconds.
		}
		if data, err := json.Marshal(v); err == nil {
			if parsed, problems := Parse("value.json", data); !problems.HasErrors() {
				return parsed.MovedTo(pos)
			}
		}
	}
	return n
}

// MovedTo places every part of a freshly parsed node at pos.
func (n *Node) MovedTo(pos Pos) *Node {
	n.Walk(func(part *Node) {
		part.Pos, part.source = pos, ""
		for i := range part.Fields {
			part.Fields[i].Pos = pos
		}
	})
	return n
}

// Walk visits n and every value inside it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, item := range n.Items {
		item.Walk(visit)
	}
	for _, f := range n.Fields {
		f.Value.Walk(visit)
	}
}

// Blank reports whether nothing at all was written, where null would have been a value.
func (n *Node) Blank() bool { return n != nil && n.Kind == Null && n.spelling == "" }

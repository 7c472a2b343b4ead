package protocol

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Order is the order in which an author wrote the keys of a value. A nil *Order sorts them.
type Order struct {
	// Keys are an object's keys; nil for a list.
	Keys []string
	// Children has the Order of each key's value, or of each item of a list.
	Children []*Order
}

func (o *Order) child(i int) *Order {
	if o == nil || i >= len(o.Children) {
		return nil
	}
	return o.Children[i]
}

// maxEncoded ends the writing of a value that is small in memory only because its parts are shared.
const maxEncoded = 256 << 20

// Marshal writes a value as compact JSON with sorted keys.
func Marshal(v any) (Raw, error) { return Append(nil, v, nil) }

// Append writes a value as compact JSON. Keys that order names come first, and the rest are sorted.
func Append(dst []byte, v any, order *Order) ([]byte, error) {
	if len(dst) > maxEncoded {
		return dst, fmt.Errorf("the value takes more than %d MiB as JSON", maxEncoded>>20)
	}
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return AppendString(dst, v), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return dst, fmt.Errorf("%v is not a number that JSON can hold", v)
		}
		return jsontext.AppendFloat(dst, v, 64), nil
	case Number:
		return append(dst, v...), nil
	case Raw:
		return append(dst, v...), nil
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"'), nil
	case []any:
		return appendList(dst, v, order)
	case map[string]any:
		return appendMap(dst, v, order)
	case Partial:
		return appendMap(dst, v.asMap(), order)
	}
	return dst, fmt.Errorf("a %T is not a JSON value", v)
}

// AppendString writes text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// Quote gives text as a JSON string.
func Quote(text string) Raw { return AppendString(make([]byte, 0, len(text)+2), text) }

func appendList(dst []byte, list []any, order *Order) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = Append(dst, item, order.child(i)); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

// Each visits an object's members in this order.
func (o *Order) Each(object map[string]any, visit func(key string, v any, order *Order) error) error {
	var first []string
	if o != nil {
		first = o.Keys
	}
	visited := 0
	for i, key := range first {
		if v, ok := object[key]; ok {
			visited++
			if err := visit(key, v, o.child(i)); err != nil {
				return err
			}
		}
	}
	if visited == len(object) {
		return nil
	}
	rest := make([]string, 0, 16)
	for key := range object {
		if !slices.Contains(first, key) {
			rest = append(rest, key)
		}
	}
	slices.Sort(rest)
	for _, key := range rest {
		if err := visit(key, object[key], nil); err != nil {
			return err
		}
	}
	return nil
}

func appendMap(dst []byte, object map[string]any, order *Order) ([]byte, error) {
	dst = append(dst, '{')
	err := order.Each(object, func(key string, v any, order *Order) (err error) {
		dst, err = Append(AppendKey(dst, key), v, order)
		return err
	})
	return append(dst, '}'), err
}

// ObjectOf writes each member of a map as JSON, in the order that Append would.
func ObjectOf(fields map[string]any, order *Order) (Object, error) {
	object, buf := make(Object, 0, len(fields)), make([]byte, 0, 128)
	err := order.Each(fields, func(key string, v any, order *Order) (err error) {
		buf, err = Append(buf[len(buf):], v, order)
		object = append(object, Member{key, slices.Clip(buf)})
		return err
	})
	return object, err
}

// AppendKey starts the next member of the object that is open at the end of dst.
func AppendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(AppendString(dst, key), ':')
}

// Int gives n as JSON.
func Int(n int) Raw { return strconv.AppendInt(nil, int64(n), 10) }

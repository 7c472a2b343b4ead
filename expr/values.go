package expr

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"mcpproxy/internal/protocol"
)

var errNilText = errors.New(`the value is null or absent, so it can't be text; give a default, as in x ?? ""`)

// Text writes a value as text: numbers in plain digits, bytes as they are, maps and lists as JSON.
// Nil is an error.
func Text(v any) (string, error) { return orderedText(v, nil) }

func orderedText(v any, order *protocol.Order) (string, error) {
	switch v := v.(type) {
	case nil:
		return "", errNilText
	case string:
		return v, nil
	case int:
		return strconv.Itoa(v), nil
	case []byte:
		return string(v), nil
	case protocol.Number:
		return plainDigits(v), nil
	}
	json, err := protocol.Append(nil, v, order)
	if err != nil {
		if converted, changed := timesToText(v); changed {
			return orderedText(converted, order)
		}
		return "", err
	}
	if _, ok := v.(float64); ok {
		return plainDigits(protocol.Number(json)), nil
	}
	return string(json), nil
}

func toText(v any) any {
	if _, ok := v.(string); ok {
		return v
	}
	return must(Text(v))
}

func chargedText(v, scope any) any { return toText(chargeWriting(v, scope)) }

// keyText gives a value as the key of an object. Equal numbers give one key.
func keyText(v any) string {
	switch key := v.(type) {
	case string:
		return key
	case nil:
		return "null"
	case protocol.Number:
		if f, _ := asFloat(key); -1<<63 < f && f < 1<<63 {
			v = number(key)
		}
	}
	return must(Text(v))
}

func typeName(v any) string {
	switch v.(type) {
	case time.Time:
		return "time"
	case time.Duration:
		return "duration"
	}
	return protocol.TypeName(orNil(v))
}

// toJSONValue converts the Go types that expr's functions and time's methods give, without looking at the values
// that they only pass along.
func toJSONValue(v any) any {
	switch v := v.(type) {
	case nil, bool, string, int, protocol.Number, []any, map[string]any, protocol.Partial, []byte, time.Time, time.Duration, *time.Location:
	case float64:
		finite(v)
	case []int:
		return protocol.Items(v)
	case []string:
		return protocol.Items(v)
	case map[any]any: // from merge()
		object := make(map[string]any, len(v))
		for key, value := range v {
			object[keyText(key)] = value
		}
		return object
	default:
		switch value := reflect.ValueOf(v); {
		case value.CanInt():
			return int(value.Int())
		case value.CanUint():
			return int(value.Uint())
		}
		return raise("a %T is not a JSON value", v)
	}
	return v
}

func mapItems[T, U any](list []T, fn func(T) U) []U {
	out := make([]U, len(list))
	for i, item := range list {
		out[i] = fn(item)
	}
	return out
}

// timesToText turns times, durations and zones into text, at any depth. It copies only what holds one.
func timesToText(v any) (_ any, changed bool) {
	switch v := v.(type) {
	case time.Time:
		return v.Format(time.RFC3339Nano), true
	case time.Duration:
		return v.String(), true
	case *time.Location:
		return v.String(), true
	case []any:
		for i, item := range v {
			if item, ok := timesToText(item); ok {
				if !changed {
					v, changed = slices.Clone(v), true
				}
				v[i] = item
			}
		}
		return v, changed
	case map[string]any:
		for key, item := range v {
			if item, ok := timesToText(item); ok {
				if !changed {
					v, changed = maps.Clone(v), true
				}
				v[key] = item
			}
		}
		return v, changed
	}
	return v, false
}

func hasMethods(v, name any) any {
	if v == nil || !reflect.ValueOf(v).MethodByName(name.(string)).IsValid() {
		return raise("%s has no method %s; only times and durations have methods, so try %[2]s(x)", typeName(v), name)
	}
	return v
}

func items(v any) []any {
	list, ok := v.([]any)
	if !ok {
		raise("expected an array, got %s; if it may be absent, write (x ?? [])", typeName(v))
	}
	return list
}

func needList(v any) any {
	items(v)
	return v
}

// content gives the bytes of text or of binary content.
func content(v any) []byte {
	switch v := v.(type) {
	case string:
		return []byte(v)
	case []byte:
		return v
	}
	raise("expected text or bytes, got %s; convert it with string() or toJSON()", typeName(v))
	return nil
}

// listOf gives a list as it is, and any other value as a list of one.
func listOf(v any) []any {
	if list, ok := v.([]any); ok {
		return list
	}
	return []any{v}
}

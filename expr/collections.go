package expr

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"mcpproxy/internal/protocol"
)

// byKey is a function that lists something for each field of an object, in the order of the keys.
func byKey(item func(key string, v any) any) func(any) any {
	return func(v any) any {
		object, ok := v.(map[string]any)
		if !ok {
			return raise("expected an object, got %s", typeName(v))
		}
		return mapItems(slices.Sorted(maps.Keys(object)), func(key string) any { return item(key, object[key]) })
	}
}

func toPairs(s *Scope, args []any) any {
	return byKey(func(key string, v any) any { return chargeValue([]any{key, v}, s) })(args[0])
}

func concat(s *Scope, lists []any) any {
	length := 0
	for _, list := range lists {
		length += len(items(list))
	}
	s.charge(protocol.ListSize(length))
	joined := make([]any, 0, length)
	for _, list := range lists {
		joined = append(joined, items(list)...)
	}
	return joined
}

func fromPairs(v any) any {
	object := map[string]any{}
	for _, item := range items(v) {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return raise("fromPairs needs an array of [key, value] pairs")
		}
		object[keyText(pair[0])] = pair[1]
	}
	return object
}

// keyed is an item with what the predicate of sortBy or groupBy gave for it.
type keyed struct{ key, item any }

func newKeyed(key, item any) any { return keyed{key, item} }

func group(list, scope any) any {
	lists := map[string][]any{}
	for _, v := range items(list) {
		key := keyText(v.(keyed).key)
		lists[key] = append(lists[key], v.(keyed).item)
	}
	groups := make(map[string]any, len(lists))
	for key, members := range lists {
		groups[key] = chargeValue(members, scope)
	}
	return groups
}

// sortKeyed sorts a list that its caller made for the purpose. Equal keys keep their order.
func sortKeyed(v, order any) any {
	direction := 1
	if order == "desc" {
		direction = -1
	} else if order != "asc" {
		return raise(`the order must be "asc" or "desc"`)
	}
	list := items(v)
	slices.SortStableFunc(list, func(a, b any) int { return direction * compare(a.(keyed).key, b.(keyed).key) })
	for i, v := range list {
		list[i] = v.(keyed).item
	}
	return list
}

func sortItems(_ *Scope, args []any) any {
	var order any = "asc"
	if len(args) > 1 {
		order = args[1]
	}
	return sortKeyed(mapItems(items(args[0]), func(v any) any { return keyed{v, v} }), order)
}

// minOrMax is max for 1 and min for -1. The item that wins keeps its digits.
func minOrMax(direction int) func(*Scope, []any) any {
	return func(s *Scope, args []any) any {
		list := flatten(s, nil, args)
		if len(list) == 0 {
			return nil
		}
		return slices.MaxFunc(list, func(a, b any) int { return direction * compare(a, b) })
	}
}

func flatten(s *Scope, out, list []any) []any {
	s.charge(16 * len(list))
	for _, item := range list {
		if inner, ok := item.([]any); ok {
			out = flatten(s, out, inner)
		} else {
			out = append(out, item)
		}
	}
	return out
}

func total(list any) any {
	var sum any = 0
	for _, item := range items(list) {
		sum = add(sum, item)
	}
	return sum
}

// unique takes linear time, where expr's uniq compares every pair.
func unique(s *Scope, args []any) any {
	seen, out := map[string]bool{}, []any{}
	var id []byte
	for _, item := range items(args[0]) {
		if id = appendIdentity(id[:0], item); !seen[string(id)] {
			s.charge(len(id))
			seen[string(id)], out = true, append(out, item)
		}
	}
	return out
}

// appendIdentity writes the same bytes for values that are equal.
func appendIdentity(id []byte, v any) []byte {
	switch v := v.(type) {
	case []any:
		id = append(id, '[')
		for _, item := range v {
			id = appendIdentity(id, item)
		}
	case map[string]any:
		id = append(id, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			id = appendIdentity(strconv.AppendQuote(id, key), v[key])
		}
	case string:
		id = strconv.AppendQuote(id, v)
	case int, float64, protocol.Number:
		id = append(id, keyText(v)...)
	case time.Time:
		id = v.UTC().AppendFormat(id, time.RFC3339Nano)
	default:
		id = strconv.AppendQuote(append(id, typeName(v)...), keyText(v))
	}
	return append(id, ';')
}

// numbers applies number at every depth of a list.
func numbers(v any) any { return protocol.MapLeaves(v, number) }

func texts(list any) any { return mapItems(items(list), toText) }

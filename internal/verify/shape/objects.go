package shape

import (
	"maps"
	"regexp"
	"slices"
)

type object = map[string]any

// objects compares each kind of object with its own kind, where a field such as "type" tells kinds apart.
func (c *comparer) objects(path string, was, now Side, decl declared) {
	if len(was.Own) == 0 || len(now.Own) == 0 {
		return
	}
	tag := kindField(slices.Concat(was.Own, now.Own))
	if tag == "" {
		c.fields(path, was, now, decl)
		return
	}
	wasKinds, nowKinds := was.byKind(tag), now.byKind(tag)
	var recorded int
	var compared, known bool
	for _, kind := range slices.Sorted(maps.Keys(wasKinds)) {
		before, after := wasKinds[kind], nowKinds[kind]
		known = known || after.Own != nil
		if before.Own == nil {
			continue
		}
		recorded++
		if after.Own != nil {
			compared = true
			c.fields(path, before, after, decl)
		}
	}
	switch {
	case compared:
	case recorded > 1: // what all the recorded kinds have in common holds for any other
		c.fields(path, was, now, decl)
	case path == "" && !known: // a client of the recording has never seen such an answer
		c.fields(path, was, now, decl)
	default:
		c.add(false, join(path, tag), "names another kind of object, so its fields are not compared")
	}
}

// kindField gives the field that says what kind each of these objects is, or "".
func kindField(objects []any) string {
	for _, name := range []string{"__typename", "@type", "type", "kind", "object"} {
		if len(ofType[string](Side{Own: objects}.below(field(name)).Own)) == len(objects) {
			return name
		}
	}
	return ""
}

// byKind groups objects by the text under tag.
func (s Side) byKind(tag string) map[string]Side {
	kinds := map[string]Side{}
	for i, v := range s.all() {
		kind, _ := v.(object)[tag].(string)
		group := kinds[kind]
		if i < len(s.Own) {
			group.Own = append(group.Own, v)
		} else {
			group.Related = append(group.Related, v)
		}
		kinds[kind] = group
	}
	return kinds
}

// dataKey matches a key that starts with a digit, or has a slash, an email's @, a ticket's number, five digits in a row,
// or three runs of digits. So "2027-01-04", "PROJ-7" and a UUID match, and "sha256" and "address_line_2" do not.
var dataKey = regexp.MustCompile(`^\d|/|.@|^[A-Z]+-\d+$|\d{5}|(\d+\D+){2}\d`)

// looksLikeData reports whether a key is an id, a date or a path, and so no field's name.
func looksLikeData(key string) bool { return dataKey.MatchString(key) }

// isMap reports whether recorded objects are keyed by names that are data, such as those of users. Their values are
// then objects that all have the same fields. Two of those may be fields, like author and committer, unless a key is new.
func isMap(objects []any, wasKeys, nowKeys map[string]bool) bool {
	least := 3
	if shared(nowKeys, wasKeys) < len(nowKeys) && shared(nowKeys, wasKeys) < len(wasKeys) {
		least = 2
	}
	if len(wasKeys) < least {
		return false
	}
	var first object
	for _, v := range objects {
		for _, entry := range v.(object) {
			fields, _ := entry.(object)
			if first == nil {
				first = fields
			}
			if len(fields) == 0 || !maps.EqualFunc(first, fields, func(any, any) bool { return true }) {
				return false
			}
		}
	}
	return true
}

// resembling keeps the objects that share at least half of their fields with these keys. A tool such as a query's
// gives unrelated things for other params, and those say nothing about this answer.
func resembling(objects []any, keys map[string]bool, isEntry func(string) bool) []any {
	return slices.DeleteFunc(slices.Clone(objects), func(v any) bool {
		both, either := 0, len(keys)
		for key := range v.(object) {
			if keys[key] {
				both++
			} else if !isEntry(key) {
				either++
			}
		}
		return 2*both < either
	})
}

func keysOf(objects []any) map[string]bool {
	keys := map[string]bool{}
	for _, v := range objects {
		for key := range v.(object) {
			keys[key] = true
		}
	}
	return keys
}

func shared(a, b map[string]bool) (n int) {
	for key := range a {
		if b[key] {
			n++
		}
	}
	return n
}

// field gives the function that picks a key's value from an object, if it has the key.
func field(key string) func(any) []any {
	return func(v any) []any {
		fields, _ := v.(object)
		if value, has := fields[key]; has {
			return []any{value}
		}
		return nil
	}
}

func ifObject(v any) []any {
	if _, is := v.(object); is {
		return []any{v}
	}
	return nil
}

func ofType[T any](values []any) (found []T) {
	for _, v := range values {
		if typed, is := v.(T); is {
			found = append(found, typed)
		}
	}
	return found
}

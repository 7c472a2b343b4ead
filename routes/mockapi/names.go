package mockapi

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"mcpproxy/internal/protocol"
)

// plain gives a name in lower case with only its letters and digits, so that petId and pet_id are equal.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// singular gives the plain name of one of a collection.
func singular(name string) string {
	name = plain(name)
	switch {
	case strings.HasSuffix(name, "ies"):
		return strings.TrimSuffix(name, "ies") + "y"
	case strings.HasSuffix(name, "lves"):
		return strings.TrimSuffix(name, "ves") + "f"
	case endsIn(name, "sses", "tuses", "xes", "ches", "shes"):
		return strings.TrimSuffix(name, "es")
	case endsIn(name, "ss", "tus"):
		return name
	}
	return strings.TrimSuffix(name, "s")
}

// slug gives a name as a path would have it, such as dev-team for Dev Team.
func slug(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }), "-")
}

func endsIn(name string, ends ...string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(name, end) })
}

// isOneOf reports whether a name, made plain, is among some words with spaces between them.
func isOneOf(name, words string) bool {
	name = plain(name)
	for word := range strings.FieldsSeq(words) {
		if word == name {
			return true
		}
	}
	return false
}

// The fields that usually tell one thing from another, the likeliest first.
const (
	idFields     = "id uuid uid sid gid"
	nameFields   = "login username slug name key code"
	numberFields = "number iid index"
	titleFields  = "title ref"
)

// firstNamed gives the name that is the first of the plain words, or "".
func firstNamed(names []string, words string) string {
	for word := range strings.FieldsSeq(words) {
		if i := slices.IndexFunc(names, func(name string) bool { return plain(name) == word }); i >= 0 {
			return names[i]
		}
	}
	return ""
}

// text gives a value as a path or a query would have it: for an object its name or id, and for null or a list "".
func text(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case nil, []any:
		return ""
	case map[string]any:
		return text(v[firstNamed(keysOf(v), nameFields+" "+idFields)])
	}
	raw, _ := protocol.Marshal(v) // a number or a boolean
	return string(raw)
}

func keysOf(fields map[string]any) []string { return slices.Sorted(maps.Keys(fields)) }

// asList gives a list as it is, null as an empty one, and any other value as a list of one.
func asList(v any) []any {
	if items, ok := v.([]any); ok || v == nil {
		return items
	}
	return []any{v}
}

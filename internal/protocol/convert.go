package protocol

import (
	"bytes"
	"cmp"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Indented gives JSON for people to read.
func Indented(raw Raw) string {
	raw = raw.Clone()
	_ = raw.Indent(jsontext.WithIndent("  ")) // what can't be indented is shown as it is
	return string(raw)
}

// Items gives strings or integers as a JSON list.
func Items[T string | int](list []T) []any {
	items := make([]any, len(list))
	for i, item := range list {
		items[i] = item
	}
	return items
}

// MapLeaves copies a value, with change applied to all that is not a list or an object.
func MapLeaves(v any, change func(leaf any) any) any {
	switch v := v.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = MapLeaves(item, change)
		}
		return items
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, field := range v {
			object[name] = MapLeaves(field, change)
		}
		return object
	}
	return change(v)
}

// TextArguments gives a prompt's arguments as they are on the wire, where each is a string.
func TextArguments(arguments Object) Object {
	for _, m := range arguments {
		if m.Value.Kind() != '"' {
			arguments = arguments.With(m.Name, Quote(string(m.Value)))
		}
	}
	return arguments
}

// QuoteAll gives texts as a JSON list.
func QuoteAll[T ~string](texts []T) Raw {
	items := make([]Raw, len(texts))
	for i, text := range texts {
		items[i] = Quote(string(text))
	}
	return List(items)
}

// UnquoteAll gives the texts in a JSON list.
func UnquoteAll(raw Raw) []string {
	list, _ := ParseList(raw)
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i], _ = Unquote(item)
	}
	return texts
}

// Shorten cuts a text that has over limit bytes at a whole character, and marks the cut with "…".
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// ArgumentsSchema gives a prompt's listed arguments as a schema.
func ArgumentsSchema(arguments []Raw) Raw {
	var properties Object
	var required []Raw
	for _, raw := range arguments {
		argument, _ := ParseObject(raw) // what is no map has no name
		name := argument.Text("name")
		properties = properties.With(name, Object{}.WithText("type", "string").WithText("description", argument.Text("description")).Raw())
		if argument.True("required") {
			required = append(required, Quote(name))
		}
	}
	return Object{}.WithText("type", "object").With("properties", properties.Raw()).With("required", List(required)).Raw()
}

// SameValue compares JSON values, and numbers by their exact value: 1.50 is 1.5, and no digit of a long id is lost.
func SameValue(a, b any) bool { return reflect.DeepEqual(ByValue(a), ByValue(b)) }

// ByValue copies a JSON value with one spelling for equal numbers.
func ByValue(v any) any {
	return MapLeaves(v, func(part any) any {
		switch part.(type) {
		case int, float64, Number:
			return normalNumber(part)
		}
		return part
	})
}

func normalNumber(v any) any {
	// It works on the digits, since a float would lose some and a fraction can be as large as its exponent says.
	text, _ := Marshal(v)
	mantissa, power, _ := strings.Cut(strings.ToLower(string(text)), "e")
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "-0")
	significant := strings.TrimRight(digits, "0")
	switch exponent += int64(len(digits) - len(significant) - len(fraction)); {
	case digits == "":
		return 0
	case err != nil:
		return v
	case whole[0] == '-':
		significant = "-" + significant
	}
	return Number(significant + "e" + strconv.FormatInt(exponent, 10))
}

// Equal compares JSON texts, whatever their spacing and order of keys. Numbers must be spelt alike, and nil is null.
func Equal(a, b Raw) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, _ := Decode(a)
	y, _ := Decode(b)
	return reflect.DeepEqual(x, y)
}

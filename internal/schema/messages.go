package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpproxy/internal/protocol"
)

// Violation is one way in which a value breaks a schema.
type Violation struct {
	// Path is like "items[2].id", and "" for the whole value.
	Path    string
	Message string
}

// Summary joins violations into one line.
func Summary(vs []Violation) string {
	parts := make([]string, len(vs))
	for i, v := range vs {
		parts[i] = v.Message
		if v.Path != "" {
			parts[i] = v.Path + ": " + v.Message
		}
	}
	return strings.Join(parts, "; ")
}

const (
	maxViolations = 10
	maxQuoted     = 80 // characters of any one name, pattern or value
	maxChoices    = 20
	maxForms      = 4
)

// finding is what either library found, before it is put into words.
type finding struct {
	path          []string
	keyword, want string
	types         Types
	choices       []any
	// forms has the first finding under each choice of an anyOf or a oneOf.
	forms []finding
	// text is the whole message, for a finding that is about no keyword.
	text string
}

// messages has the message for each keyword. "#" stands for what it asked for, and "(s)" for a plural ending.
var messages = map[string]string{
	"":                     "is not allowed",
	"required":             "is required",
	"dependency":           "is required together with another field that was given",
	"additionalProperties": "unknown field",
	"propertyNames":        "the field name # is not allowed",
	"minimum":              "must be at least #",
	"maximum":              "must be at most #",
	"exclusiveMinimum":     "must be greater than #",
	"exclusiveMaximum":     "must be less than #",
	"multipleOf":           "must be a multiple of #",
	"minLength":            "must have at least # character(s)",
	"maxLength":            "must have at most # character(s)",
	"pattern":              "must match the pattern #",
	"format":               "must be a valid #",
	"minItems":             "must have at least # item(s)",
	"maxItems":             "must have at most # item(s)",
	"additionalItems":      "has too many items",
	"uniqueItems":          "must not have the same item twice",
	"contains":             `must have an item that matches "contains"`,
	"minContains":          `must have at least # item(s) matching "contains"`,
	"maxContains":          `must have at most # item(s) matching "contains"`,
	"minProperties":        "must have at least # field(s)",
	"maxProperties":        "must have at most # field(s)",
	"not":                  "matches a form that is not allowed",
	"anyOf":                "must match one of the allowed forms",
	"oneOf":                "must match exactly one of the allowed forms",
	"ambiguous":            "must match exactly one of the allowed forms, but matches several",
}

// explainChoices says why a value fits no choice of an anyOf or a oneOf. It reports on the choices that the sender
// probably meant: those of the right type, and among them those whose tag (an enum or a const) matches.
func explainChoices(at []string, choices [][]finding) []finding {
	wrongType := finding{path: at, keyword: "type"}
	var typed, tagged [][]finding
	var tags []finding
	for _, found := range choices {
		found = firstFindings(found)
		isTag := func(f finding) bool { return f.keyword == "enum" && len(f.path) <= len(at)+1 }
		if found[0].keyword == "type" && len(found[0].path) == len(at) {
			wrongType.types |= found[0].types
		} else if i := slices.IndexFunc(found, isTag); i >= 0 {
			typed, tags = append(typed, found), append(tags, found[i])
		} else {
			typed, tagged = append(typed, found), append(tagged, found)
		}
	}
	switch {
	case len(typed) == 0:
		return []finding{wrongType}
	case len(typed) == 1:
		return typed[0]
	case len(tagged) == 1:
		return tagged[0]
	case len(tagged) > 1:
		typed = tagged
	case !slices.ContainsFunc(tags, func(f finding) bool { return !slices.Equal(f.path, tags[0].path) }):
		merged := finding{path: tags[0].path, keyword: "enum"}
		for _, tag := range tags {
			merged.choices = append(merged.choices, tag.choices...)
		}
		return []finding{merged}
	}
	none := finding{path: at, keyword: "anyOf"}
	for _, found := range typed[:min(len(typed), maxForms)] {
		form := found[0]
		form.forms = nil
		none.forms = append(none.forms, form)
	}
	return []finding{none}
}

// firstFindings gives the first findings in order of path, without repeats.
func firstFindings(found []finding) (first []finding) {
	for _, f := range found {
		if i, seen := slices.BinarySearchFunc(first, f, compareFindings); !seen && i < maxViolations {
			first = slices.Insert(first[:min(len(first), maxViolations-1)], i, f)
		}
	}
	return first
}

func compareFindings(a, b finding) int {
	return cmp.Or(slices.CompareFunc(a.path, b.path, compareKeys),
		cmp.Compare(a.keyword, b.keyword), cmp.Compare(a.want, b.want), cmp.Compare(a.types, b.types))
}

// compareKeys puts indexes first, by number, and then names.
func compareKeys(a, b string) int {
	rank := func(key string) int {
		if strings.Trim(key, "0123456789") == "" {
			return len(key)
		}
		return 1 << 30
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

func (n *Node) violations(v any, found []finding) (violations []Violation) {
	for _, f := range firstFindings(found) {
		path, at := walkPath(v, f.path)
		violations = append(violations, Violation{path, n.message(v, at, f)})
	}
	return violations
}

// message words a finding about at, which is a part of whole.
func (n *Node) message(whole, at any, f finding) string {
	switch {
	case f.text != "":
		return f.text
	case f.keyword == "type":
		if number, ok := at.(protocol.Number); ok && !strings.ContainsAny(string(number), ".eE") {
			at = 0
		}
		return fmt.Sprintf("expected %s, got %s", strings.Join(f.types.Names(), " or "), protocol.TypeName(at))
	case f.keyword == "enum" && len(f.choices) > 0:
		return ChoiceMessage(f.choices)
	case f.keyword == "additionalProperties":
		if name := f.path[len(f.path)-1]; len(name) <= maxQuoted {
			if near := n.doc.set.options.Nearest(name, n.namesAt(f.path[:len(f.path)-1])); near != "" && near != name {
				return fmt.Sprintf("unknown field; did you mean %q?", near)
			}
		}
	case f.forms != nil:
		forms := make([]string, len(f.forms))
		for i, form := range f.forms {
			forms[i] = Summary(n.violations(whole, []finding{form}))
		}
		return fmt.Sprintf("%s (%s)", messages[f.keyword], strings.Join(slices.Compact(forms), "; or "))
	}
	return Message(f.keyword, f.want)
}

// Message words the breaking of a keyword whose value is want.
func Message(keyword, want string) string {
	plural := "s"
	if want == "1" {
		plural = ""
	}
	return strings.NewReplacer("#", shorten(want), "(s)", plural).Replace(cmp.Or(messages[keyword], messages[""]))
}

// ChoiceMessage says that a value must be one of the choices.
func ChoiceMessage(choices []any) string {
	var quoted []string
	for _, choice := range choices[:min(len(choices), maxChoices)] {
		raw, _ := protocol.Marshal(choice) // it was decoded from JSON
		quoted = append(quoted, shorten(string(raw)))
	}
	if len(choices) == 1 {
		return "must be " + quoted[0]
	}
	message := "must be one of " + strings.Join(quoted, ", ")
	if len(choices) > maxChoices {
		message += fmt.Sprintf(" and %d more", len(choices)-maxChoices)
	}
	return message
}

// namesAt lists the fields that any schema names for the object at a path.
func (n *Node) namesAt(path []string) []string {
	here := Expand([]*Node{n})
	for _, key := range path {
		here = Expand(Collect(here, func(n *Node) *Node { return cmp.Or(n.ByName[key], n.Additional, n.items) }))
	}
	return PropertyNames(here)
}

// walkPath gives a path as text, and the part of v that it leads to.
func walkPath(v any, path []string) (string, any) {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-$@/", r)
	}
	var out strings.Builder
	for _, key := range path {
		if items, ok := v.([]any); ok {
			if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
				v = items[i]
				out.WriteString("[" + key + "]")
				continue
			}
		}
		object, _ := v.(map[string]any)
		v = object[key]
		if key = shorten(key); key == "" || strings.ContainsFunc(key, odd) {
			fmt.Fprintf(&out, "[%q]", key)
		} else {
			out.WriteString("." + key)
		}
	}
	return strings.TrimPrefix(out.String(), "."), v
}

// shorten counts characters, where protocol.Shorten counts bytes.
func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxQuoted, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// FieldPath gives the Violation.Path of a field of the whole value.
func FieldPath(name string) string {
	path, _ := walkPath(nil, []string{name})
	return path
}

// JoinPath gives the path of inner, which is relative to outer.
func JoinPath(outer, inner string) string {
	if outer != "" && inner != "" && inner[0] != '[' {
		outer += "."
	}
	return outer + inner
}

// Steps gives the keys and indexes of the violation's path.
func (v Violation) Steps() []string {
	return strings.FieldsFunc(v.Path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}

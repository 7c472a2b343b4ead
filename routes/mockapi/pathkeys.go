package mockapi

import (
	"cmp"
	"mcpproxy/config"
	"mcpproxy/internal/schema"
	"net/http"
	"slices"
	"strings"
)

// findKeys gives the field that each of the item's own parameters stands for.
func (it *item) findKeys() (keys []string) {
	f, params := it.kind.schema(), it.path.params[it.first:]
	names := f.names()
	for i, param := range params {
		name := plain(param)
		key := firstNamed(names, name)
		if i == len(params)-1 {
			key = cmp.Or(key, it.guessKey(f, name))
		}
		if key == "" || slices.Contains(keys, key) {
			key = "{" + name + "}"
		}
		keys = append(keys, key)
	}
	return keys
}

// guessKey gives the field for a last parameter that no field is named after, or "".
func (it *item) guessKey(f valueSchema, param string) string {
	names, noun := f.names(), it.path.noun()
	if key := firstNamed(names, strings.TrimPrefix(param, noun)+" "+noun+param); key != "" {
		return key
	}
	// In /tags/{tag}, it is a name if the thing has a tag_name, or is made with one.
	if key := firstNamed(names, param+"name"); key != "" && !it.takesInteger() && firstNamed(names, param+"id") == "" {
		return key
	}
	if post := it.path.parent.operation(http.MethodPost); post != nil && fieldNamed(post.Body, param+"name") != nil && slices.Contains(names, "name") && !it.takesInteger() {
		return "name"
	}
	for word := range strings.FieldsSeq("uuid sid id number slug name key code path") {
		if key := firstNamed(names, word); key != "" && strings.HasSuffix(param, word) && (word != "name" || param != "username") {
			return key
		}
	}
	id := firstNamed(names, idFields+" "+noun+"id")
	switch {
	case it.takesInteger():
		return cmp.Or(firstNamed(names, numberFields), id)
	case id != "" && !endsIn(param, "name") && (endsIn(param, "id") || f.field(id).admits(schema.StringType)):
		return id
	}
	return cmp.Or(firstNamed(names, nameFields), id)
}

func (it *item) takesInteger() bool {
	last := it.path.params[len(it.path.params)-1]
	return slices.ContainsFunc(it.path.operations, func(op *operation) bool {
		return slices.ContainsFunc(op.Outline.Path, func(p *config.Shape) bool { return p.Name == last && (p.Type == "integer" || p.Type == "number") })
	})
}

package mockapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// fieldFilter keeps the things in which one of some fields has one of some values.
type fieldFilter struct{ fields, values []string }

// filter keeps the things that the query asks for.
func (c *call) filter(k *kind, ids []string) (kept []string, err error) {
	filters, words := c.filters(k)
	if len(filters) == 0 && len(words) == 0 {
		return ids, nil
	}
	var searched []string
	if len(words) > 0 {
		searched = slices.DeleteFunc(k.schema().names(), func(name string) bool { return !isOneOf(name, nameFields+" title body description summary text") })
	}
	wanted := slices.Clone(searched)
	for _, f := range filters {
		wanted = append(wanted, f.fields...)
	}
	for _, id := range ids {
		fields, err := c.things.someFields(id, wanted)
		if err != nil {
			return nil, err
		}
		matches := fields != nil && hasWords(fields, searched, words)
		for i := 0; matches && i < len(filters); i++ {
			if matches, err = c.passes(fields, filters[i]); err != nil {
				return nil, err
			}
		}
		if matches {
			kept = append(kept, id)
		}
	}
	return kept, nil
}

// filters gives those of the query, and the words that it searches for.
func (c *call) filters(k *kind) (filters []fieldFilter, words []string) {
	query, names := maps.Clone(c.query), k.schema().names()
	for _, param := range c.op.Query {
		if !query.Has(param.Name) && param.Default != "" && isOneOf(param.Name, "state status") {
			query.Set(param.Name, param.Default)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		// The parameter assignee is about the fields assignee and assignees.
		value, noun := query.Get(name), singular(cmp.Or(firstNamed(names, plain(name)), strings.TrimPrefix(plain(name), "filter")))
		f := fieldFilter{fields: slices.DeleteFunc(slices.Clone(names), func(field string) bool { return singular(field) != noun })}
		switch {
		case value == "" || value == "all" || value == "any" || value == "*" || isPagingParam(name) || isOneOf(name, "sort order direction"):
		case len(f.fields) > 0:
			for _, value := range query[name] {
				f.values = append(append(f.values, value), strings.Split(value, ",")...)
			}
			filters = append(filters, f)
		case isOneOf(name, "q query search keyword"):
			// A qualifier such as is:open is in the service's own language, and is left out.
			words = slices.DeleteFunc(strings.Fields(strings.ToLower(value)), func(word string) bool { return strings.Contains(word, ":") })
		}
	}
	return filters, words
}

// passes applies a filter, in which the value none also stands for null or an empty list.
func (c *call) passes(fields map[string]any, f fieldFilter) (bool, error) {
	var held []any
	for _, name := range f.fields {
		v, err := c.expanded(fields[name], 1)
		if err != nil {
			return false, err
		}
		held = append(held, asList(v)...)
	}
	return slices.ContainsFunc(f.values, func(value string) bool { return holdsText(held, value) || value == "none" && len(held) == 0 }), nil
}

// hasWords reports whether each word is in one of the fields that are searched.
func hasWords(fields map[string]any, searched, words []string) bool {
	var all strings.Builder
	for _, name := range searched {
		all.WriteString(strings.ToLower(text(fields[name])) + " ")
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all.String(), word) })
}

// holdsText reports whether a value is this text, has it as its id or name, or is a list with such an entry.
func holdsText(v any, wanted string) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, func(entry any) bool { return holdsText(entry, wanted) })
	case map[string]any:
		return slices.ContainsFunc(keysOf(v), func(name string) bool {
			return isOneOf(name, idFields+" "+nameFields+" "+numberFields+" "+titleFields) && text(v[name]) == wanted
		})
	}
	return text(v) == wanted
}

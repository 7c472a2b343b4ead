package mockapi

import (
	"net/http"
	"slices"

	"mcpproxy/upstream"
)

// useListField answers at a path such as /issues/{id}/labels, which reads and changes a field of the parent.
func (c *call) useListField() (*upstream.HTTPResponse, error) {
	p, t := c.op.path, c.parents[len(c.parents)-1]
	if !c.reads() {
		k := p.owner().kind
		named, err := c.namedEntries(k.schema().field(p.listField))
		if err != nil {
			return nil, err
		}
		t, err = c.change(k, t, func(t *thing) { t.fields[p.listField] = c.editedEntries(asList(t.fields[p.listField]), named) })
		if err != nil {
			return nil, err
		}
	}
	if c.op.givesParent() {
		return c.sendThing(t, nil)
	}
	field := c.op.onlyListField()
	if c.op.list == nil && field == "" {
		return c.example()
	}
	entries, err := c.expanded(asList(t.fields[p.listField]), referenceDepth)
	if err != nil {
		return nil, err
	}
	if c.op.list == nil {
		return c.sendValue(c.op.response(), map[string]any{field: entries}, nil)
	}
	return c.sendPageOf(asList(entries))
}

// namedEntries gives the entries that the path or the body names, as they would be stored.
func (c *call) namedEntries(f valueSchema) ([]any, error) {
	p := c.op.path
	sent, err := c.sentBody()
	if err != nil {
		return nil, err
	}
	fields, isObject := sent.(map[string]any)
	switch {
	case p.isParam():
		sent = c.values[len(c.values)-1]
	case isObject && len(fields) == 1:
		sent = fields[keysOf(fields)[0]]
	case isObject:
		sent = fields[p.listField]
	}
	named, err := c.withReferences(p.listField, f, asList(sent))
	return asList(named), err
}

func (c *call) editedEntries(entries, named []any) []any {
	among := func(list []any) func(any) bool {
		keys := make(map[string]bool, len(list))
		for _, entry := range list {
			keys[entryKey(entry)] = true
		}
		return func(entry any) bool { return keys[entryKey(entry)] }
	}
	switch method, one := c.op.Method, c.op.path.isParam(); {
	case method == http.MethodDelete && one:
		return slices.DeleteFunc(entries, func(entry any) bool { return among(named)(entry) || holdsText(entry, c.values[len(c.values)-1]) })
	case method == http.MethodDelete && len(named) > 0:
		return slices.DeleteFunc(entries, among(named))
	case method == http.MethodDelete, method == http.MethodPut && !one:
		return named
	}
	return append(entries, slices.DeleteFunc(slices.Clone(named), among(entries))...)
}

// entryKey is the same for two entries that stand for one thing.
func entryKey(entry any) string {
	if fields, _ := entry.(map[string]any); fields[referenceField] != nil {
		return referenceField + text(fields[referenceField])
	}
	return text(entry)
}

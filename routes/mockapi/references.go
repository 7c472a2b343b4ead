package mockapi

import (
	"fmt"

	"mcpproxy/upstream"
)

// referenceField is the one key of a stored object that stands for another thing. Its value is that thing's ID.
const referenceField = "\x00thing"

// referenceDepth is how far references are followed, since two things may refer to each other.
const referenceDepth = 2

// maxReferences bounds those that are followed for one thing. Without it, a list of n references to their own thing
// would grow to n³ values.
const maxReferences = 10_000

func referenceTo(t *thing) map[string]any { return map[string]any{referenceField: t.ID} }

// withReferences gives a field's value as it is stored. Where the field holds objects and ids or names were sent, each
// becomes a reference to the thing that has it, or else an example that has it.
func (c *call) withReferences(name string, f valueSchema, v any) (any, error) {
	switch v := v.(type) {
	case nil, bool, map[string]any:
		return v, nil
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			var err error
			if items[i], err = c.withReferences(name, f.entry(), item); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	switch {
	case f.isList() && !f.isObject() && f.entry().isObject():
		return c.withReferences(name, f, []any{v})
	case !f.isObject():
		return v, nil
	case text(v) == "" || text(v) == "0":
		return nil, nil
	}
	for _, k := range c.byNoun[singular(name)] {
		if t, _, err := c.findReferred(k, text(v)); err != nil {
			return nil, err
		} else if t != nil {
			return referenceTo(t), nil
		}
	}
	made, _ := f.fit(v, c.Rand)
	return made, nil
}

// expanded gives a stored value with things in place of references. One that is gone is nil, and leaves its list.
func (c *call) expanded(v any, depth int) (any, error) {
	c.followed = 0
	return c.expand(v, depth)
}

func (c *call) expand(v any, depth int) (any, error) {
	switch v := v.(type) {
	case []any:
		items := make([]any, 0, len(v))
		for _, item := range v {
			expanded, err := c.expand(item, depth)
			if err != nil {
				return nil, err
			}
			if expanded != nil || item == nil {
				items = append(items, expanded)
			}
		}
		return items, nil
	case map[string]any:
		id, ok := v[referenceField].(string)
		if !ok {
			return v, nil
		}
		if c.followed++; c.followed > maxReferences {
			return nil, upstream.BadReply(0, fmt.Sprintf("can't be mocked: one %s refers to more than %d others", c.op.path.noun(), maxReferences), nil)
		}
		if depth == 0 {
			return nil, nil
		}
		t, err := c.things.get(id)
		if t == nil {
			return nil, err
		}
		return c.expandFields(t, depth-1)
	}
	return v, nil
}

func (c *call) expandFields(t *thing, depth int) (_ map[string]any, err error) {
	fields := make(map[string]any, len(t.fields))
	for name, v := range t.fields {
		if fields[name], err = c.expand(v, depth); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

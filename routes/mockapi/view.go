package mockapi

import (
	"maps"
	"math/rand/v2"
	"strings"

	"mcpproxy/internal/schema"
	"mcpproxy/upstream"
)

// view gives a thing as a schema has it.
func (c *call) view(t *thing, f valueSchema) (any, error) {
	c.followed = 0
	fields, err := c.expandFields(t, referenceDepth)
	if err != nil {
		return nil, err
	}
	fields = maps.Clone(f.named(fields))
	for name, v := range fields {
		stored, _ := t.fields[name].(map[string]any)
		if inner, ok := v.(map[string]any); ok && stored[referenceField] != nil {
			fields[name] = f.field(name).named(inner)
		} else if strings.HasPrefix(name, "{") {
			delete(fields, name)
		}
	}
	rng := rand.New(rand.NewPCG(t.Seed, 0))
	if v, ok := f.fit(fields, rng); ok {
		return v, nil
	}
	return f.example(rng), nil
}

// sendThing replies with a thing. Known is as for send.
func (c *call) sendThing(t *thing, known func(string) (any, bool)) (*upstream.HTTPResponse, error) {
	r, f := c.op.response(), c.op.thingSchema()
	// A reply that shares no field with the thing, such as {"message": …}, is about something else.
	if c.op.list != nil || !f.admits(schema.ObjectType) || len(f.named(t.fields)) == 0 {
		return c.sendExample(r, known)
	}
	v, err := c.view(t, f)
	if err != nil {
		return nil, err
	}
	if c.op.wrapper != "" {
		envelope := c.envelope()
		envelope[c.op.wrapper], v = v, envelope
	}
	return c.sendValue(r, v, known)
}

// envelope gives an example of the object around a reply's things, as it is when all went well.
func (c *call) envelope() map[string]any {
	f := c.op.response().body
	fields := f.exampleFields(c.Rand)
	for name := range fields {
		if isOneOf(name, "ok success") {
			f.setFirst(fields, name, true)
		} else if isOneOf(name, "error errors warnings") && !f.setFirst(fields, name, []any{}) {
			f.unset(fields, name)
		}
	}
	return fields
}

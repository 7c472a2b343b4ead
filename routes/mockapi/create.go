package mockapi

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/upstream"
)

func (c *call) create() (*upstream.HTTPResponse, error) {
	k := c.op.path.holds
	body, err := c.sentBody()
	if err != nil {
		return nil, err
	}
	var made []*thing
	for _, one := range asList(body) {
		sent, err := c.fieldsOf(k, one)
		if err != nil {
			return nil, err
		}
		t, err := c.insert(k, sent, nil, nil)
		if err != nil {
			return nil, err
		}
		made = append(made, t)
	}
	switch {
	case c.op.list != nil:
		return c.sendThings(made, wholePage(len(made)))
	case len(made) == 0:
		return c.example()
	}
	return c.sendMade(k, made[0], nil)
}

// sendMade replies with a new thing and its location, or passes an error on.
func (c *call) sendMade(k *kind, t *thing, err error) (*upstream.HTTPResponse, error) {
	if err != nil {
		return nil, err
	}
	return c.sendThing(t, func(header string) (any, bool) {
		if !isOneOf(header, "location contentlocation") {
			return nil, false
		}
		return c.location(k, t), true
	})
}

// location gives the URL of a thing that was just made.
func (c *call) location(k *kind, t *thing) string {
	here := *c.url
	here.RawQuery = ""
	if c.op.path.item != nil {
		return here.String()
	}
	base, it := &here, c.op.path.member()
	if i := slices.IndexFunc(k.items, func(it *item) bool { return it.first == 0 && !it.isSingleton() }); it == nil && i >= 0 {
		it = k.items[i]
		base = c.endpoint.URL.JoinPath(strings.ReplaceAll(it.path.String(), "/{}", ""))
	}
	address := strings.TrimSuffix(strings.TrimSuffix(base.String(), "/"), ".json")
	if it != nil {
		for _, value := range it.valuesOf(t) {
			address += "/" + url.PathEscape(value)
		}
	}
	return address
}

// insert stores a new thing. At is the item whose values are its keys, or nil if they are sent or generated.
func (c *call) insert(k *kind, sent map[string]any, at *item, values []string) (t *thing, err error) {
	t = c.newThingIn(k)
	if t.ID, err = c.things.newID(); err != nil {
		return nil, err
	}
	t.Seed = c.Rand.Uint64()
	schemas := []valueSchema{k.schema()}
	if c.op.thingShape() != nil && c.op.ref() != k.name {
		schemas = []valueSchema{c.op.thingSchema(), k.schema()}
	}
	for _, f := range schemas {
		maps.Copy(t.fields, c.startingFields(f))
	}
	c.inherit(k.schema(), t)
	maps.Copy(t.fields, sent)
	given := maps.Clone(sent)
	if at != nil {
		c.setKeys(at, t, values)
		for _, key := range at.keys() {
			given[key] = t.fields[key]
		}
		t.Aliases = []string{at.alias(c.scope(), values)}
	}
	if err := c.chooseKeys(k, t, given); err != nil {
		return nil, err
	}
	// A reply may give only the new id, under a name such as orderId.
	if id, _ := k.referenceKeys(); id != "" {
		if name := firstNamed(schemas[0].names(), c.op.path.noun()+"id"); name != "" && given[name] == nil && !slices.Contains(k.schema().names(), name) {
			t.fields[name] = t.fields[id]
		}
	}
	k.setFullName(t)
	t.Aliases = append(k.aliases(t), t.Aliases...)
	if _, err := c.things.save(t); err != nil {
		return nil, err
	}
	if err := c.register(k, t, given); err != nil {
		return nil, errors.Join(err, c.things.remove(t))
	}
	return t, nil
}

// register makes a saved thing one that paths and lists lead to. It replaces one with the id that the caller chose,
// and is refused if another has its name.
func (c *call) register(k *kind, t *thing, given map[string]any) error {
	id, _ := k.referenceKeys()
	for {
		holder, err := c.claimAll(k, t, nil)
		switch {
		case err != nil:
			return err
		case holder == nil:
			return c.things.index(t)
		case given[id] == nil || text(holder.fields[id]) != text(given[id]):
			return conflict(strings.TrimSpace(c.op.path.noun() + " " + text(t.fields)))
		}
		if err := c.things.remove(holder); err != nil {
			return err
		}
	}
}

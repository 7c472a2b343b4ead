package mockapi

import (
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"mcpproxy/upstream"
)

// findParents follows the path through the things that it names, short of its own. One that is gone is an error. One
// that was never seen is assumed to exist, or else ends the search.
func (c *call) findParents(assume bool) error {
	for _, it := range c.op.path.owners() {
		t, err := c.lookUp(it, c.ownValues(it), assume)
		if t == nil {
			return err
		}
		c.parents = append(c.parents, t)
	}
	return nil
}

func (c *call) ownValues(it *item) []string { return c.values[it.first:len(it.path.params)] }

func (it *item) describe(values []string) string {
	return strings.TrimSpace(it.path.noun() + " " + strings.Join(values, "/"))
}

// lookUp gives the thing that an item's values name, under the parents found so far. Unless it is to assume one, it
// gives nil for a thing never seen.
func (c *call) lookUp(it *item, values []string, assume bool) (*thing, error) {
	t, lastID, err := c.things.find(it.alias(c.scope(), values))
	switch {
	case t != nil || err != nil:
		return t, err
	case lastID != "":
		return nil, notFound(it.describe(values))
	case !assume:
		return nil, nil
	}
	if len(values) > 1 {
		if t, _, err = c.things.find(it.ownerlessAlias(c.scope(), values)); err != nil {
			return nil, err
		} else if t != nil {
			return c.adopt(it, t, values)
		}
	}
	if c.scope() != unsavedID {
		if t, err = c.assume(it, values); !c.reads() || !isFull(err) {
			return t, err
		}
	}
	// Reads of new ids fill the state, and must not then fail. The seed keeps the example the same next time.
	return c.exampleThing(it, values, randOf(it.alias(c.scope(), values))), nil
}

// randOf gives a generator that depends only on a text.
func randOf(text string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(text))))
}

// exampleThing gives an example that has these keys, and is not stored.
func (c *call) exampleThing(it *item, values []string, rng *rand.Rand) *thing {
	t := c.newThingIn(it.kind)
	t.ID, t.Assumed, t.Seed, t.fields = unsavedID, true, rng.Uint64(), it.kind.schema().exampleFields(rng)
	c.inherit(it.kind.schema(), t)
	c.setKeys(it, t, values)
	it.kind.setFullName(t)
	return t
}

// adopt gives a thing whose owner was made up the first owner that a path names.
func (c *call) adopt(it *item, t *thing, values []string) (*thing, error) {
	return c.change(it.kind, t, func(t *thing) {
		t.Aliases = slices.DeleteFunc(t.Aliases, isOwnerless)
		c.setKeys(it, t, values)
	})
}

// assume stores an example that has these keys.
func (c *call) assume(it *item, values []string) (t *thing, err error) {
	t = c.exampleThing(it, values, c.Rand)
	if t.ID, err = c.things.newID(); err != nil {
		return nil, err
	}
	if id, _ := it.kind.referenceKeys(); id != "" && !slices.Contains(it.keys(), id) {
		if err := c.generateKey(it.kind, t, id); err != nil {
			return nil, err
		}
	}
	alias := it.alias(c.scope(), values)
	t.Aliases = append(it.kind.pathAliases(t), alias)
	if _, err := c.things.save(t); err != nil {
		return nil, err
	}
	// Of the calls that assume it at once, one wins.
	if holder, err := c.claim(alias, t, always); holder != nil || err != nil {
		return holder, errors.Join(err, c.things.remove(t))
	}
	if _, err = c.claimAll(it.kind, t, nil); err == nil {
		err = c.things.index(t)
	}
	if isFull(err) {
		return t, nil // its own path leads to it, which is enough
	}
	return t, err
}

func (c *call) read() (*upstream.HTTPResponse, error) {
	it := c.op.path.item
	t, err := c.lookUp(it, c.ownValues(it), true)
	if err != nil {
		return nil, err
	}
	return c.sendThing(t, nil)
}

func (c *call) delete() (*upstream.HTTPResponse, error) {
	it := c.op.path.item
	t, err := c.lookUp(it, c.ownValues(it), true)
	if err != nil {
		return nil, err
	}
	if err := c.things.remove(t); err != nil {
		return nil, err
	}
	t.fields["deleted"] = true
	return c.sendThing(t, nil)
}

func (c *call) update() (*upstream.HTTPResponse, error) {
	it := c.op.path.item
	sent, err := c.sentThing(it.kind)
	if err != nil {
		return nil, err
	}
	return c.write(it, c.ownValues(it), sent)
}

// updateNamedInBody is for a PUT to a collection, with the thing's key among its fields.
func (c *call) updateNamedInBody() (*upstream.HTTPResponse, error) {
	it := c.op.path.member()
	sent, err := c.sentThing(it.kind)
	if err != nil {
		return nil, err
	}
	values := it.valuesOf(&thing{fields: sent})
	if values == nil {
		return c.example()
	}
	return c.write(it, values, sent)
}

// write changes the thing that the values name. If there is none it makes one, provided that no collection makes such
// things or the reply is a 201.
func (c *call) write(it *item, values []string, sent map[string]any) (*upstream.HTTPResponse, error) {
	makes := c.op.Method != http.MethodPatch && (!it.kind.posted || c.op.response().Status == http.StatusCreated && c.op.path.item != nil)
	t, err := c.lookUp(it, values, !makes)
	if _, gone := errors.AsType[*refusal](err); makes && (gone || t == nil && err == nil) {
		t, err = c.insert(it.kind, sent, it, values)
		if _, lost := errors.AsType[*refusal](err); !lost {
			return c.sendMade(it.kind, t, err)
		}
		t, err = c.lookUp(it, values, true) // another call has just made it
	}
	if err != nil {
		return nil, err
	}
	// A name may change, but an id is the service's own.
	for _, key := range append(slices.Clone(it.keys()), firstNamed(keysOf(sent), idFields)) {
		if !isOneOf(key, nameFields) {
			delete(sent, key)
		}
	}
	t, err = c.change(it.kind, t, func(t *thing) {
		c.stamp(it.kind.schema(), t.fields, updatedFields)
		merge(t.fields, sent, c.op.Method != http.MethodPut)
		t.Assumed = false
	})
	if err != nil {
		return nil, err
	}
	return c.sendThing(t, nil)
}

// merge sets fields, and if deep also those of the objects that both have.
func merge(into, sent map[string]any, deep bool) {
	for name, v := range sent {
		old, _ := into[name].(map[string]any)
		if fields, ok := v.(map[string]any); ok && deep && old != nil && old[referenceField] == nil && fields[referenceField] == nil {
			merge(old, fields, deep)
		} else {
			into[name] = v
		}
	}
}

// change edits and saves a thing, starting again whenever another call has changed it meanwhile.
func (c *call) change(k *kind, t *thing, edit func(*thing)) (*thing, error) {
	for t != nil {
		had, byFields, wasAssumed := slices.Clone(t.Aliases), k.aliases(t), t.Assumed
		edit(t)
		k.setFullName(t)
		t.Aliases = append(k.aliases(t), slices.DeleteFunc(t.Aliases, func(alias string) bool { return slices.Contains(byFields, alias) })...)
		for _, alias := range k.pathAliases(t) {
			if slices.Contains(had, alias) {
				continue
			}
			if holder, _, err := c.things.find(alias); err != nil {
				return nil, err
			} else if holder != nil && holder.ID != t.ID && !holder.Assumed {
				return nil, conflict("one with that name")
			}
		}
		done, err := c.things.save(t)
		if done {
			if _, err = c.claimAll(k, t, had); err == nil && wasAssumed != t.Assumed {
				err = c.things.index(t)
			}
			return t, err
		}
		if err == nil {
			t, err = c.things.get(t.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, notFound(c.op.path.noun())
}

package mockapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"mcpproxy/internal/schema"
)

// chooseKeys gives a new thing its id, and each key that a path needs and that was not given. It adds them to given.
func (c *call) chooseKeys(k *kind, t *thing, given map[string]any) error {
	f := k.schema()
	// An id of 0 is how many clients say that they have none.
	isGiven := func(key string) bool {
		_, fits := f.field(key).fit(given[key], c.Rand)
		return fits && text(given[key]) != "" && text(given[key]) != "0"
	}
	id, _ := k.referenceKeys()
	wanted := []string{id}
	for _, it := range k.items {
		scope, ok := it.scopeOf(t)
		if !ok || it.isSingleton() {
			continue
		}
		keys := it.keys()
		last, param := keys[len(keys)-1], plain(it.path.params[len(it.path.params)-1])
		// What a path calls a username, a request may call a name.
		if isOneOf(last, nameFields) || last[0] == '{' && !endsIn(param, "id") {
			param += " " + nameFields
		}
		other := firstNamed(keysOf(given), param)
		for _, name := range keysOf(given) {
			if other == "" && last == "{name}" && endsIn(plain(name), "name") && isGiven(name) {
				other = name // such as rule_name
			}
		}
		if !isGiven(last) && other != "" {
			copyName(t, last, given[other])
			given[last] = t.fields[last]
		}
		wanted = append(wanted, last)
		for _, key := range keys[:len(keys)-1] {
			if !isGiven(key) && !c.setOwner(f, t, key) && isGiven(last) {
				t.Aliases = append(t.Aliases, it.ownerlessAlias(scope, []string{text(given[last])}))
			}
		}
	}
	// A name that the request has no field for follows the one that it has.
	if from := firstNamed(keysOf(given), nameFields); isGiven(from) {
		for _, name := range f.names() {
			if isOneOf(name, "login username slug name") && given[name] == nil && fieldNamed(c.op.Body, plain(name)) == nil {
				copyName(t, name, given[from])
			}
		}
	}
	for _, key := range schema.Distinct(wanted) {
		if key != "" && !isGiven(key) {
			delete(given, key)
			if err := c.generateKey(k, t, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyName sets a field to the name that another was given.
func copyName(t *thing, field string, name any) {
	if plain(field) == "slug" {
		name = cmp.Or(slug(text(name)), text(name))
	}
	t.fields[field] = name
}

// setFullName sets a field such as full_name to owner/name, if that is how a path names the thing and no request sets it.
func (k *kind) setFullName(t *thing) {
	if slices.ContainsFunc(k.sources, func(op *operation) bool { return fieldNamed(op.Body, "fullname") != nil }) {
		return
	}
	for _, it := range k.items {
		if values := it.valuesOf(t); len(values) > 1 && it.first == 0 && isOneOf(it.keys()[len(values)-1], nameFields) {
			if name := firstNamed(keysOf(t.fields), "fullname"); name != "" {
				t.fields[name] = strings.Join(values, "/")
			}
			return
		}
	}
}

// setOwner sets a key such as the owner in /repos/{owner}/{repo}, and reports whether the path gave its value.
func (c *call) setOwner(f valueSchema, t *thing, key string) bool {
	switch {
	case len(c.values) > 0:
		c.setKey(f, t, key, c.values[len(c.values)-1])
	case len(c.parents) > 0 && text(c.parents[0].fields) != "":
		c.setKey(f, t, key, text(c.parents[0].fields))
	case text(t.fields[key]) == "":
		c.setKey(f, t, key, "me")
	}
	return len(c.values) > 0
}

// maxKeyTries bounds the search for a key that is free.
const maxKeyTries = 20_000

// generateKey sets a key to a value that no path has been asked for. Ids count up across the upstream, and other
// numbers within the parent.
func (c *call) generateKey(k *kind, t *thing, key string) error {
	counter, field, sample := k.name+"."+key, k.schema().field(key), text(t.fields[key])
	if isOneOf(key, numberFields) {
		counter += "@" + c.scope()
	}
	for range maxKeyTries {
		n, err := c.things.next(counter)
		if err != nil {
			return err
		}
		t.fields[key] = c.keyValue(field, n, sample)
		taken := false
		for _, alias := range k.aliases(t) {
			if strings.HasSuffix(alias, "?"+url.Values{key: {text(t.fields[key])}}.Encode()) {
				_, lastID, err := c.things.find(alias)
				if err != nil {
					return err
				}
				taken = taken || lastID != ""
			}
		}
		if !taken || field.keyword("enum") != nil {
			break
		}
	}
	return nil
}

// keyValue gives the nth value of a key, like the sample if a plain number will not do.
func (c *call) keyValue(field valueSchema, n int, sample string) any {
	digits := strconv.Itoa(n)
	candidates := []any{n, digits}
	if field.nodes == nil {
		return n
	}
	if field.format() == "uuid" || len(sample) == len(uuid.Nil.String()) && uuid.Validate(sample) == nil {
		candidates = []any{fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", c.Rand.Uint32(), c.Rand.IntN(1<<16), c.Rand.IntN(1<<12), c.Rand.IntN(1<<12), n)}
	}
	if least, err := strconv.Atoi(string(field.keyword("minimum"))); err == nil {
		candidates = append(candidates, least+n)
	}
	if padded := fmt.Sprintf("%04d", n); len(sample) > len(padded) {
		candidates = append(candidates, sample[:len(sample)-len(padded)]+padded)
	}
	if i := slices.IndexFunc(candidates, field.fits); i >= 0 {
		return candidates[i]
	}
	return cmp.Or(valueSchema{nodes: field.nodes, maker: field.maker}.example(c.Rand), any(n))
}

func (c *call) setKeys(it *item, t *thing, values []string) {
	for i, key := range it.keys() {
		c.setKey(it.kind.schema(), t, key, values[i])
	}
}

// setKey sets a field from the text of a path, as the field's own type if that spells the same.
func (c *call) setKey(f valueSchema, t *thing, key, value string) {
	t.fields[key] = value
	if v, ok := f.field(key).fit(value, c.Rand); ok && text(v) == value {
		t.fields[key] = v
	}
}

// inherit sets the fields that name a thing's parents, such as post_id or repository.
func (c *call) inherit(f valueSchema, t *thing) {
	names, owners := f.names(), c.op.path.owners()
	for i, from := range c.parents {
		it := owners[i]
		if it.isSingleton() || from.Kind == t.Kind {
			continue
		}
		noun, values := it.path.noun(), c.ownValues(it)
		id, _ := it.kind.referenceKeys()
		if name := firstNamed(names, noun+"id"); name != "" {
			c.setKey(f, t, name, cmp.Or(text(from.fields[id]), values[len(values)-1]))
		}
		for j, param := range it.path.params[it.first:] {
			if name := firstNamed(names, plain(param)); name != "" && !isOneOf(name, idFields+" "+nameFields+" "+numberFields) {
				c.setKey(f, t, name, values[j])
			}
		}
		if name := firstNamed(names, noun+" "+plain(from.Kind)); name != "" && f.field(name).isObject() {
			t.fields[name] = referenceTo(from)
		}
	}
}

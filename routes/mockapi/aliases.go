package mockapi

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/internal/schema"
)

// scopeOf gives the scope in which the item's path would look for a thing, and false if it does not lead to it.
func (it *item) scopeOf(t *thing) (string, bool) {
	owner := it.path.owner()
	if owner == nil {
		return everywhere, true
	}
	for _, p := range slices.Backward(t.Parents) {
		if p.Kind == owner.kind.name {
			return p.ID, true
		}
	}
	return "", false
}

// alias gives the name of the thing that the item's path leads to with these values.
func (it *item) alias(scope string, values []string) string {
	if it.isSingleton() {
		return aliasOf(it.path.String(), scope, nil, nil)
	}
	return aliasOf(it.kind.name, scope, it.keys(), values)
}

// ownerlessAlias is for an item such as /repos/{owner}/{repo}. It names a thing by its last key alone, and is given to
// one that was made at a path which did not say whose it is.
func (it *item) ownerlessAlias(scope string, values []string) string {
	return aliasOf(it.kind.name, scope, []string{ownerlessKey}, values[len(values)-1:])
}

const ownerlessKey = "*"

func isOwnerless(alias string) bool { return strings.Contains(alias, "?%2A=") }

// valuesOf gives a thing's keys as the item's path would have them, or nil if it lacks one.
func (it *item) valuesOf(t *thing) (values []string) {
	for _, key := range it.keys() {
		values = append(values, text(t.fields[key]))
	}
	if slices.Contains(values, "") {
		return nil
	}
	return values
}

// pathAliases gives the names under which paths lead to a thing. No two things share one.
func (k *kind) pathAliases(t *thing) (aliases []string) {
	for _, it := range k.items {
		if scope, ok := it.scopeOf(t); ok && it.valuesOf(t) != nil {
			aliases = append(aliases, it.alias(scope, it.valuesOf(t)))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(aliases)))
}

// referenceKeys gives the fields by which another thing or a cursor may refer to one of this kind. Either may be "".
func (k *kind) referenceKeys() (id, name string) {
	names := k.schema().names()
	return firstNamed(names, idFields), firstNamed(names, nameFields)
}

// referenceAliases gives the names for references to a thing. Of two things with one name, the later has it.
func (k *kind) referenceAliases(t *thing) (aliases []string) {
	id, name := k.referenceKeys()
	scopes := t.scopes()
	for _, ref := range [...]struct{ key, scope string }{{id, everywhere}, {id, scopes[len(scopes)-1]}, {name, scopes[len(scopes)-1]}} {
		if value := text(t.fields[ref.key]); value != "" && ref.key != "" {
			aliases = append(aliases, aliasOf(k.name, ref.scope, []string{ref.key}, []string{value}))
		}
	}
	return aliases
}

// scope gives the scope of the path's last parent.
func (c *call) scope() string {
	if len(c.parents) == 0 {
		return everywhere
	}
	return c.parents[len(c.parents)-1].ID
}

// findReferred gives the thing that an id or a name refers to, looking from the path's last parent outwards. The
// results are those of things.find.
func (c *call) findReferred(k *kind, value string) (t *thing, lastID string, err error) {
	id, name := k.referenceKeys()
	for _, scope := range slices.Backward(c.newThingIn(k).scopes()) {
		for _, key := range []string{id, name} {
			t, last, err := c.things.find(aliasOf(k.name, scope, []string{key}, []string{value}))
			if t != nil || err != nil {
				return t, last, err
			}
			lastID = cmp.Or(lastID, last)
		}
	}
	return nil, lastID, nil
}

// newThingIn gives an empty thing under the path's parents.
func (c *call) newThingIn(k *kind) *thing {
	t := &thing{Kind: k.name, fields: map[string]any{}}
	for _, p := range c.parents {
		t.Parents = append(t.Parents, parent{p.Kind, p.ID})
	}
	return t
}

// claim points an alias to a thing that is saved with it. It gives the thing that has it already, if that is one to
// which it must yield.
func (c *call) claim(alias string, t *thing, yields func(holder *thing) bool) (*thing, error) {
	for {
		holder, lastID, err := c.things.find(alias)
		if err != nil || lastID == t.ID {
			return nil, err
		}
		if holder != nil && yields(holder) {
			return holder, nil
		}
		if done, err := c.things.point(alias, lastID, t.ID); done || err != nil {
			return nil, err
		}
	}
}

func always(*thing) bool { return true }

func never(*thing) bool { return false }

func ifMade(holder *thing) bool { return !holder.Assumed }

// claimAll claims each of a saved thing's aliases, less those that it had. It stops at a thing that was made and has
// the same path, and gives that.
func (c *call) claimAll(k *kind, t *thing, had []string) (*thing, error) {
	byPath := k.pathAliases(t)
	for _, alias := range t.Aliases {
		yields := never
		switch {
		case slices.Contains(had, alias):
			continue
		case t.Assumed:
			yields = always
		case slices.Contains(byPath, alias):
			yields = ifMade
		}
		if holder, err := c.claim(alias, t, yields); err != nil || holder != nil && !t.Assumed {
			return holder, err
		}
	}
	return nil, nil
}

// aliases gives all of a thing's names, those of paths first.
func (k *kind) aliases(t *thing) []string {
	return schema.Distinct(append(k.pathAliases(t), k.referenceAliases(t)...))
}

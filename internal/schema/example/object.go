package example

import (
	"maps"
	"slices"
	"strconv"

	"mcpproxy/internal/schema"
)

// objectBuilder is an object that is being made.
type objectBuilder struct {
	*builder
	attempt *attempt
	at      *location
	fields  map[string]any
	// fieldBudget is the budget of each nested field's location.
	fieldBudget int
}

func (b *builder) object(a *attempt, at *location) (any, *unsatisfiable) {
	o := objectBuilder{builder: b, attempt: a, at: at, fields: map[string]any{}}
	needed := o.needed()
	least, most, failure := a.size(at, "Properties", func(n *schema.Node) schema.Range { return n.FieldCount })
	if failure != nil {
		return nil, failure
	}
	if len(needed) > most {
		return nil, impossible(at, "requires more fields than maxProperties allows")
	}
	names, nested := schema.PropertyNames(a.all), 0
	for _, name := range names {
		if o.isNested(name) {
			nested++
		}
	}
	o.fieldBudget = (at.budget - len(names) - 1) / max(nested, 1)
	for _, name := range needed {
		if o.fields[name], failure = b.value(o.goal(name), o.fieldLocation(name)); failure != nil {
			return nil, failure
		}
	}
	if a.try > 0 {
		shuffle(b.Rand, names)
	}
	for _, name := range names {
		if o.wantsOptional(name) {
			o.add(name, most)
		}
	}
	for _, name := range names {
		if len(o.fields) < least {
			o.add(name, most)
		}
	}
	// A map with no named fields makes a poor example if it is empty.
	if len(names) == 0 && !at.needsMinimalValue() && a.try < maxTries/2 && slices.ContainsFunc(a.all, describesMap) {
		least = min(max(least, 1+b.IntN(2)), most)
	}
	for try := 0; len(o.fields) < least && try < 4*least+8 && b.Spend(1); try++ {
		o.add(o.newName(try), most)
	}
	for _, avoided := range a.none {
		o.avoid(avoided, needed, most)
	}
	return o.fields, nil
}

func describesMap(n *schema.Node) bool {
	return n.Patterns != nil || n.Additional != nil && !n.Additional.Boolean
}

// needed lists the required fields and those that they depend on, and adds the schemas that depend on them to the attempt.
func (o *objectBuilder) needed() []string {
	names := schema.RequiredNames(o.attempt.all)
	for known := -1; known != len(names)+len(o.attempt.all); {
		known = len(names) + len(o.attempt.all)
		for _, n := range o.attempt.all {
			for _, name := range names {
				more, dependent := n.Dependents(name)
				names = append(names, more...)
				o.include(o.attempt, o.at, dependent)
			}
		}
		names = schema.Distinct(append(names, schema.RequiredNames(o.attempt.all)...))
	}
	return names
}

func (o *objectBuilder) goal(name string) goal {
	all := o.FieldSchemas(o.attempt.all, name)
	if all == nil {
		all = subsOf(o.attempt.all, "unevaluatedProperties")
	}
	return goal{all: all}
}

func (o *objectBuilder) fieldLocation(name string) *location {
	return o.at.child(name, "", o.fieldBudget)
}

func (o *objectBuilder) isNested(name string) bool {
	return slices.ContainsFunc(o.goal(name).all, func(n *schema.Node) bool { return n.Admits&(schema.ObjectType|schema.ArrayType) != 0 })
}

// wantsOptional decides whether to have an optional field.
func (o *objectBuilder) wantsOptional(name string) bool {
	switch {
	case o.at.needsMinimalValue(), o.attempt.try > 1 && o.IntN(4) < o.attempt.try%5:
		return false
	case o.at.depth <= fullDepth:
		return o.fieldBudget > 0 || o.at.depth == 0 || !o.isNested(name)
	case o.isNested(name):
		return o.fieldBudget > 0 && o.IntN(o.at.depth-1) == 0
	}
	return o.IntN(4) > 0
}

// add adds an optional field with those that it depends on, or else nothing.
func (o *objectBuilder) add(name string, most int) {
	var added []string
	var conditions []*schema.Node
	ok := true
	for queue := []string{name}; ok && len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if _, present := o.fields[name]; present {
			continue
		}
		if ok = len(o.fields) < most && o.mismatch(goal{all: subsOf(o.attempt.all, "propertyNames")}, name) == ""; !ok {
			break
		}
		added = append(added, name)
		o.fields[name], ok = o.optional(o.goal(name), o.fieldLocation(name))
		for _, n := range o.attempt.all {
			more, dependent := n.Dependents(name)
			queue = append(queue, more...)
			if dependent != nil {
				queue, conditions = append(queue, schema.RequiredNames(dependent.Conjuncts())...), append(conditions, dependent)
			}
		}
	}
	if !ok || !o.FitsAll(conditions, o.fields) {
		for _, name := range added {
			delete(o.fields, name)
		}
	}
}

// newName makes up a name for a field that no schema names.
func (o *objectBuilder) newName(try int) string {
	rules := subsOf(o.attempt.all, "propertyNames")
	for _, n := range o.attempt.all {
		if n.Patterns != nil && try%4 != 3 {
			return o.textMatching(pick(o.Rand, n.Patterns...).Pattern, 3+o.IntN(6), false)
		}
	}
	if rules != nil {
		a := o.newAttempt(goal{all: rules}, o.at, try)
		for _, v := range o.declaredValues(a.all) {
			if name, ok := v.(string); ok && o.fields[name] == nil {
				return name
			}
		}
		v, _ := o.text(&a, o.at.child("key", "", 0))
		name, _ := v.(string)
		return name
	}
	if try > 8 {
		return o.word() + strconv.Itoa(try)
	}
	return o.word()
}

// avoid changes one field, if that is what keeps the object from matching a schema that it must not match.
func (o *objectBuilder) avoid(avoided *schema.Node, needed []string, most int) {
	if !o.Fits(avoided, o.fields) {
		return
	}
	parts := avoided.Conjuncts()
	for _, name := range schema.RequiredNames(parts) {
		if !slices.Contains(needed, name) && o.IntN(o.attempt.try+1) < 2 {
			delete(o.fields, name)
			return
		}
	}
	// The object's own fields come first: a stray field of the other schema looks odd.
	names := schema.Distinct(slices.Concat(slices.Sorted(maps.Keys(o.fields)), schema.PropertyNames(o.attempt.all), schema.PropertyNames(parts), []string{o.word()}))
	if o.attempt.try > 1 {
		shuffle(o.Rand, names)
	}
	for _, name := range names {
		g := o.goal(name)
		g.none = o.FieldSchemas(parts, name)
		if g.none == nil || slices.ContainsFunc(g.none, func(n *schema.Node) bool { return slices.Contains(g.all, n) }) {
			continue
		}
		changed := maps.Clone(o.fields)
		var ok bool
		if changed[name], ok = o.optional(g, o.fieldLocation(name)); ok && len(changed) <= most {
			o.fields = changed
			return
		}
	}
}

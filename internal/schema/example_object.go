package schema

import (
	"maps"
	"slices"
	"strconv"
)

// draft is an object that is being made.
type draft struct {
	*maker
	form   *form
	at     *place
	fields map[string]any
	// room is what each field gets.
	room int
}

func (m *maker) object(f *form, at *place) (any, *impasse) {
	d := draft{maker: m, form: f, at: at, fields: map[string]any{}}
	needed := d.needed()
	least, most, stuck := f.size(at, "Properties", func(n *node) span { return n.fieldCount })
	if stuck != nil {
		return nil, stuck
	}
	if len(needed) > most {
		return nil, impossible(at, "requires more fields than maxProperties allows")
	}
	names, nested := propertyNames(f.all), 0
	for _, name := range names {
		if d.isNested(name) {
			nested++
		}
	}
	d.room = (at.room - len(names) - 1) / max(nested, 1)
	for _, name := range needed {
		if d.fields[name], stuck = m.value(d.goal(name), d.place(name)); stuck != nil {
			return nil, stuck
		}
	}
	if f.try > 0 {
		shuffle(m.Rand, names)
	}
	for _, name := range names {
		if d.wants(name) {
			d.add(name, most)
		}
	}
	for _, name := range names {
		if len(d.fields) < least {
			d.add(name, most)
		}
	}
	// A map with no named fields says little while it is empty.
	if len(names) == 0 && !at.lean() && f.try < exampleTries/2 && slices.ContainsFunc(f.all, (*node).describesMap) {
		least = min(max(least, 1+m.IntN(2)), most)
	}
	for try := 0; len(d.fields) < least && try < 4*least+8 && m.spend(1); try++ {
		d.add(d.newName(try), most)
	}
	for _, avoided := range f.none {
		d.escape(avoided, needed, most)
	}
	return d.fields, nil
}

func (n *node) describesMap() bool {
	return n.patterns != nil || n.additional != nil && !n.additional.boolean
}

// needed lists the required fields and those that they depend on, and adds the schemas that they bring to the form.
func (d *draft) needed() []string {
	names := requiredNames(d.form.all)
	for known := -1; known != len(names)+len(d.form.all); {
		known = len(names) + len(d.form.all)
		for _, n := range d.form.all {
			for _, name := range names {
				more, schema := n.dependents(name)
				names = append(names, more...)
				d.include(d.form, d.at, schema)
			}
		}
		names = distinct(append(names, requiredNames(d.form.all)...))
	}
	return names
}

func (d *draft) goal(name string) goal {
	all := d.schemasOfField(d.form.all, name)
	if all == nil {
		all = subsOf(d.form.all, "unevaluatedProperties")
	}
	return goal{all: all}
}

func (d *draft) place(name string) *place { return d.at.child(name, "", d.room) }

func (d *draft) isNested(name string) bool {
	return slices.ContainsFunc(d.goal(name).all, func(n *node) bool { return n.admits&(objectType|arrayType) != 0 })
}

// wants decides whether to have an optional field.
func (d *draft) wants(name string) bool {
	switch {
	case d.at.lean(), d.form.try > 1 && d.IntN(4) < d.form.try%5:
		return false
	case d.at.depth <= fullDepth:
		return d.room > 0 || d.at.depth == 0 || !d.isNested(name)
	case d.isNested(name):
		return d.room > 0 && d.IntN(d.at.depth-1) == 0
	}
	return d.IntN(4) > 0
}

// add adds an optional field with those that it depends on, or else nothing.
func (d *draft) add(name string, most int) {
	var added []string
	var conditions []*node
	ok := true
	for queue := []string{name}; ok && len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if _, present := d.fields[name]; present {
			continue
		}
		if ok = len(d.fields) < most && d.misses(goal{all: subsOf(d.form.all, "propertyNames")}, name) == ""; !ok {
			break
		}
		added = append(added, name)
		d.fields[name], ok = d.optional(d.goal(name), d.place(name))
		for _, n := range d.form.all {
			more, schema := n.dependents(name)
			queue = append(queue, more...)
			if schema != nil {
				queue, conditions = append(queue, requiredNames(schema.conjuncts())...), append(conditions, schema)
			}
		}
	}
	if !ok || d.count(conditions, d.fields) < len(conditions) {
		for _, name := range added {
			delete(d.fields, name)
		}
	}
}

// newName makes up a name for a field that no schema names.
func (d *draft) newName(try int) string {
	rules := subsOf(d.form.all, "propertyNames")
	for _, n := range d.form.all {
		if n.patterns != nil && try%4 != 3 {
			return d.matching(pick(d.Rand, n.patterns...).pattern, 3+d.IntN(6), false)
		}
	}
	if rules != nil {
		f := d.choose(goal{all: rules}, d.at, try)
		for _, v := range d.authored(f.all) {
			if name, ok := v.(string); ok && d.fields[name] == nil {
				return name
			}
		}
		v, _ := d.text(&f, d.at.child("key", "", 0))
		name, _ := v.(string)
		return name
	}
	if try > 8 {
		return d.word() + strconv.Itoa(try)
	}
	return d.word()
}

// escape changes one field, if that is what keeps the object from matching a schema that it must not match.
func (d *draft) escape(avoided *node, needed []string, most int) {
	if d.fault(avoided, d.fields) != "" {
		return
	}
	parts := avoided.conjuncts()
	for _, name := range requiredNames(parts) {
		if !slices.Contains(needed, name) && d.IntN(d.form.try+1) < 2 {
			delete(d.fields, name)
			return
		}
	}
	// The object's own fields come first: a stray field of the other schema looks odd.
	names := distinct(slices.Concat(sortedKeys(d.fields), propertyNames(d.form.all), propertyNames(parts), []string{d.word()}))
	if d.form.try > 1 {
		shuffle(d.Rand, names)
	}
	for _, name := range names {
		g := d.goal(name)
		g.none = d.schemasOfField(parts, name)
		if g.none == nil || slices.ContainsFunc(g.none, func(n *node) bool { return slices.Contains(g.all, n) }) {
			continue
		}
		changed := maps.Clone(d.fields)
		var ok bool
		if changed[name], ok = d.optional(g, d.place(name)); ok && len(changed) <= most {
			d.fields = changed
			return
		}
	}
}

package protocol

import "strings"

// Paths names fields of a value, with dots between the names on the way. A list on the way stands for each of its items.
type Paths []string

// Below gives the paths that go on inside a field. Whole means that one of them names all of it. The field's own name may
// have dots.
func (paths Paths) Below(field string) (inside Paths, whole bool) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, field); ok && rest == "" {
			return nil, true
		} else if ok && rest[0] == '.' {
			inside = append(inside, rest[1:])
		}
	}
	return inside, false
}

// Inside gives the paths for an object that has the value in this field.
func (paths Paths) Inside(field string) (longer Paths) {
	for _, path := range paths {
		longer = append(longer, field+"."+path)
	}
	return longer
}

// Pick gives valid JSON with only these fields, in the order that it has them. Found is false if it dropped fields,
// and no path led to a field, an empty list or null.
func (paths Paths) Pick(value Raw) (_ Raw, found bool) {
	var p picker
	picked := p.pick(paths, value)
	return picked, p.kept || !p.dropped
}

type picker struct{ kept, dropped bool }

func (p *picker) pick(paths Paths, value Raw) Raw {
	switch value.Kind() {
	case '[':
		items, _ := ParseList(value)
		p.kept = p.kept || len(items) == 0
		for i, item := range items {
			items[i] = p.pick(paths, item)
		}
		return List(items)
	case '{':
		members, _ := ParseObject(value)
		kept := members[:0]
		for _, m := range members {
			switch inside, whole := paths.Below(m.Name); {
			case whole:
				kept, p.kept = append(kept, m), true
			case inside != nil:
				kept = append(kept, Member{m.Name, p.pick(inside, m.Value)})
			default:
				p.dropped = true
			}
		}
		return kept.Raw()
	case 'n':
		p.kept = true
	}
	return value
}

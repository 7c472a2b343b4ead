package schema

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
)

const (
	// pieceBytes is the most JSON that FirstViolation decodes at once.
	pieceBytes = 4 << 10
	// maxPasses bounds how often it reads the same bytes, which it does once for each level that it goes down.
	maxPasses = 32
)

// Edits says how params will be changed before they are checked, apart from their defaults.
type Edits struct {
	// DropsNulls means that DropNulls will be applied.
	DropsNulls bool
	// Replaces reports whether a field of the params will get another value. Sent is nil for a field that is absent.
	Replaces func(name string, sent protocol.Raw) bool
}

// FirstViolation looks for a violation in params that are too large to decode on trust. It decodes and checks them in
// small pieces, and follows only the schemas that are sure to apply. So nil does not mean that they are valid.
func (c *Checker) FirstViolation(params protocol.Fields, size int, edits Edits) []Violation {
	root := c.schema.root
	if root.doc.dynamic {
		return nil
	}
	f := undecodedSearch{Walker: c.walker(), dropsNulls: edits.DropsNulls, unread: maxPasses * size}
	f.Steps, f.whole = f.Steps+4*size, root
	at := place{certain: []*Node{root}, possible: []*Node{root}}
	found := f.fields(at.opened(ObjectType), params, edits.Replaces)
	if f.err != nil {
		return c.stopped(&f.Walker)
	}
	if found == nil || f.Stopped != "" {
		return nil
	}
	return []Violation{*found}
}

type undecodedSearch struct {
	Walker
	dropsNulls bool
	// unread is how many more bytes it may go through.
	unread int
}

// place has the schemas of one part of a value: those that are sure to apply, and all that may.
type place struct{ certain, possible []*Node }

// opened adds the schemas that apply together with those of a value of one type, in the order in which defaults are filled.
func (p place) opened(t Types) place {
	var certain []*Node
	var add func(*Node)
	add = func(n *Node) {
		if !slices.Contains(certain, n) {
			certain = append(certain, n)
			n.eachCertain(t, add)
		}
	}
	for _, n := range p.certain {
		add(n)
	}
	return place{certain, Expand(p.possible)}
}

func broken(keyword string, want float64) *Violation {
	return &Violation{Message: Message(keyword, strconv.FormatFloat(want, 'f', -1, 64))}
}

func (v *Violation) inside(path string) *Violation {
	return &Violation{JoinPath(path, v.Path), v.Message}
}

func (f *undecodedSearch) value(at place, raw protocol.Raw) *Violation {
	if len(at.certain) == 0 || f.interrupt(f.ctx.Err()) {
		return nil
	}
	if len(raw) <= pieceBytes {
		return f.piece(at, raw)
	}
	var like any
	switch raw.Kind() {
	case '"':
		like = ""
	case '[':
		like = []any{}
	case '{':
		like = map[string]any{}
	default:
		return nil
	}
	at = at.opened(TypesOf(like))
	for _, n := range at.certain {
		if found := n.refusesType(like); found != nil {
			return &Violation{Message: n.message(nil, like, *found)}
		}
	}
	if f.unread -= len(raw); f.unread < 0 {
		return nil
	}
	switch raw.Kind() {
	case '[':
		return f.items(at, raw)
	case '{':
		return f.fields(at, protocol.FieldsOf(raw), func(string, protocol.Raw) bool { return false })
	}
	// The longest escape is 12 bytes for one character.
	atLeast := float64(utf8.RuneCount(raw) - len(`""`) - 11*bytes.Count(raw, []byte(`\`)))
	for _, n := range at.certain {
		if atLeast > n.Length.Max {
			return broken("maxLength", n.Length.Max)
		}
	}
	return nil
}

// refusesType gives the reason why no value of the type of like is valid, or nil.
func (n *Node) refusesType(like any) *finding {
	switch {
	case n.Admits == 0:
		return &finding{}
	case n.Admits&TypesOf(like) == 0:
		return &finding{keyword: "type", types: n.Admits}
	case n.enum == nil:
		return nil
	}
	listed, _ := protocol.Decode(n.Value("enum")) // it was parsed with the schema
	choices, _ := listed.([]any)
	if only, err := protocol.Decode(n.Value("const")); err == nil {
		choices = []any{only}
	}
	if slices.ContainsFunc(choices, func(choice any) bool { return TypesOf(choice) == TypesOf(like) }) {
		return nil
	}
	return &finding{keyword: "enum", choices: choices}
}

// piece checks a small value as it will be checked in the whole: with its defaults, and then without its nulls.
func (f *undecodedSearch) piece(at place, raw protocol.Raw) *Violation {
	defer f.refund()
	v, _ := protocol.Decode(raw) // it was parsed with the message
	found := f.fillAndCheck(at.certain, v)
	if found != nil && f.dropsNulls && f.dropNulls(at.possible, v, nil) {
		return f.fillAndCheck(at.certain, v)
	}
	return found
}

func (f *undecodedSearch) fillAndCheck(nodes []*Node, v any) *Violation {
	for _, n := range nodes {
		f.fill(n, v, depth{})
	}
	for _, n := range nodes {
		if violations := f.Check(n, v); violations != nil {
			// A piece that does not compile alone is left to the check of the whole.
			if _, err := n.doc.set.library.validator(n, f.whole.usesDraftLibrary()); err == nil {
				return &violations[0]
			}
		}
	}
	return nil
}

func (f *undecodedSearch) items(at place, list protocol.Raw) *Violation {
	length, longestPrefix := 0, 0
	for _, n := range at.possible {
		longestPrefix = max(longestPrefix, len(n.Prefix))
	}
	var inner place
	for item := range protocol.ItemsOf(list) {
		i := length
		length++
		for _, n := range at.certain {
			if float64(length) > n.ItemCount.Max {
				return broken("maxItems", n.ItemCount.Max)
			}
		}
		if i <= longestPrefix {
			inner = place{Collect(at.certain, func(n *Node) *Node { return n.Item(i) }), ItemSchemas(at.possible, i)}
		}
		if found := f.value(inner, item); found != nil {
			return found.inside("[" + strconv.Itoa(i) + "]")
		}
		if f.Stopped != "" {
			return nil
		}
	}
	for _, n := range at.certain {
		if float64(length) < n.ItemCount.Min {
			return broken("minItems", n.ItemCount.Min)
		}
	}
	return nil
}

func (f *undecodedSearch) fields(at place, fields protocol.Fields, replaced func(string, protocol.Raw) bool) *Violation {
	missing := slices.DeleteFunc(slices.Clone(RequiredNames(at.certain)), func(name string) bool {
		return replaced(name, nil) || slices.ContainsFunc(at.certain, func(n *Node) bool { return n.ByName[name] != nil && n.ByName[name].hasDefault })
	})
	count := 0
	for name, raw := range fields {
		missing = slices.DeleteFunc(missing, func(required string) bool { return required == name })
		mayBeDropped := f.dropsNulls && raw.Kind() == 'n' && slices.ContainsFunc(at.possible, func(n *Node) bool { return n.ByName[name] != nil })
		if mayBeDropped || replaced(name, raw) {
			continue
		}
		count++
		for _, n := range at.certain {
			if float64(count) > n.FieldCount.Max {
				return broken("maxProperties", n.FieldCount.Max)
			}
		}
		if found := f.field(at, name, raw); found != nil {
			return found.inside(FieldPath(name))
		}
		if f.Stopped != "" {
			return nil
		}
	}
	if len(missing) > 0 {
		return &Violation{FieldPath(missing[0]), messages["required"]}
	}
	return nil
}

func (f *undecodedSearch) field(at place, name string, raw protocol.Raw) *Violation {
	var inner place
	for _, n := range at.certain {
		// A pattern's defaults are filled before those of the field's own schema.
		own := n.ByName[name]
		f.eachFieldSchema(n, name, func(sub *Node) {
			if sub != own {
				inner.certain = append(inner.certain, sub)
			}
		})
		if own != nil {
			inner.certain = append(inner.certain, own)
		}
		if n.Additional.RefusesAll() && slices.Contains(inner.certain, n.Additional) {
			return &Violation{Message: n.message(nil, nil, finding{path: []string{name}, keyword: "additionalProperties"})}
		}
	}
	inner.possible = f.FieldSchemas(at.possible, name)
	return f.value(inner, raw)
}

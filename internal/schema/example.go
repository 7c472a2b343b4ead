package schema

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/brianvoe/gofakeit/v7"

	"mcpproxy/internal/protocol"
)

const (
	// exampleSteps bounds the work on one example. exampleRoom is about how many values it has, unless it needs more.
	exampleSteps, exampleRoom = 1 << 20, 600
	// exampleTries is how often one value is made anew before its holder has to do without it.
	exampleTries = 48
	// Optional parts thin out past fullDepth and end at leanDepth.
	fullDepth, leanDepth, maxExampleDepth = 3, 7, 48
)

// Example gives a new value that passes Validate: the author's own where there is one, and otherwise a plausible
// one. It depends only on the schema and on the state of r.
func (s *Schema) Example(r *rand.Rand) (any, error) {
	var faults []Violation
	// Only a dynamic reference makes Validate refuse what the maker has accepted.
	for range 8 {
		m := maker{judge: judge{walker{steps: exampleSteps}, &s.parts}, Rand: r, fake: gofakeit.NewFaker(r, false), heights: s.heights()}
		v, stuck := m.value(goal{all: []*node{s.root}}, &place{room: exampleRoom})
		if stuck != nil {
			faults = []Violation{{Path: stuck.at.path(), Message: cmp.Or(m.refusal, stuck.why)}}
			break
		}
		if faults = s.Validate(v); faults == nil {
			return v, nil
		}
	}
	return nil, errors.New("no example fits the schema: " + Summary(faults))
}

// Order gives the order in which the schema names the keys of v, at every depth.
func (s *Schema) Order(v any) *protocol.Order { return orderOf([]*node{s.root}, v) }

func orderOf(nodes []*node, v any) *protocol.Order {
	if isScalar(v) {
		return nil
	}
	nodes = reach(&node{allOf: nodes}, func(n *node, visit func(*node)) {
		n.certain(0, visit)
		n.each(onValue, visit)
	})
	order, w := &protocol.Order{}, walker{}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			order.Children = append(order.Children, orderOf(itemSchemas(nodes, i), item))
		}
	case map[string]any:
		for _, name := range distinct(append(propertyNames(nodes), sortedKeys(v)...)) {
			if field, ok := v[name]; ok {
				order.Keys = append(order.Keys, name)
				order.Children = append(order.Children, orderOf(w.schemasOfField(nodes, name), field))
			}
		}
	}
	return order
}

// maker makes one example.
type maker struct {
	judge
	*rand.Rand
	fake    *gofakeit.Faker
	heights map[*node]int
}

// goal is what a value has to meet: every schema of all, no schema of none, and to differ from those taken.
type goal struct {
	all, none []*node
	taken     []any
}

// place is where in the example a value goes.
type place struct {
	parent *place
	// name is that of the nearest field. An item also has an index.
	name, index string
	depth       int
	// room is the share of exampleRoom that is left for this value.
	room   int
	schema *node
}

func (p *place) child(name, index string, room int) *place {
	return &place{parent: p, name: name, index: index, depth: p.depth + 1, room: room}
}

// lean reports whether the value should have only what it must.
func (p *place) lean() bool { return p.room <= 0 || p.depth >= leanDepth }

func (p *place) path() string {
	switch {
	case p.parent == nil:
		return ""
	case p.index != "":
		return p.parent.path() + "[" + p.index + "]"
	}
	return fieldPath(p.parent.path(), p.name)
}

func fieldPath(holder, name string) string {
	step, _ := follow(nil, []string{name})
	return joinPath(holder, step)
}

func joinPath(outer, inner string) string {
	if outer != "" && inner != "" && inner[0] != '[' {
		outer += "."
	}
	return outer + inner
}

// impasse is why no value was found for a place. Firm means that the same choices would meet it again.
type impasse struct {
	at   *place
	why  string
	firm bool
}

func impossible(at *place, why string) *impasse { return &impasse{at, why, true} }

// endless names the first place on the way to p that has the same schema as one further down.
func endless(p *place) *impasse {
	stuck, seen := impossible(p, "is nested too deeply"), map[*node]bool{}
	for ; p != nil; p = p.parent {
		if p.schema != nil && seen[p.schema] {
			stuck = impossible(p, "is required and contains itself without end; make a field on the cycle optional or nullable")
		}
		seen[p.schema] = true
	}
	return stuck
}

func (m *maker) value(g goal, at *place) (any, *impasse) {
	if at.depth > maxExampleDepth {
		return nil, endless(at)
	}
	if len(g.all) > 0 {
		at.schema = g.all[0]
	}
	var first *impasse
	for try, firm := 0, 0; try < exampleTries && m.spend(4); try++ {
		f := m.choose(g, at, try)
		if try == 0 || f.ways > 1 {
			for _, v := range m.authored(f.all) {
				if m.misses(g, v) == "" {
					return v, nil
				}
			}
		}
		v, stuck := m.build(&f, at)
		if stuck == nil {
			why := m.misses(g, v)
			if why == "" {
				return v, nil
			}
			stuck = &impasse{at: at, why: why}
		}
		first = cmp.Or(first, stuck)
		if stuck.firm {
			// An impasse further down is costly to meet again, so it uses up the tries sooner.
			if stuck.at != at {
				firm++
			}
			if f.ways == 1 && len(g.none) == 0 || firm >= 4*f.ways {
				break
			}
		}
	}
	first = cmp.Or(first, &impasse{at: at, why: "is too complex to make an example of"})
	return nil, impossible(first.at, first.why)
}

// optional is like value, but a failure leaves enough steps for the rest of the example.
func (m *maker) optional(g goal, at *place) (any, bool) {
	kept, refusal := max(m.steps-m.steps/8, 0), m.refusal
	m.steps -= kept
	v, stuck := m.value(g, at)
	m.steps, m.refusal = m.steps+kept, refusal
	return v, stuck == nil
}

// misses says how v falls short of a goal, or gives "".
func (m *maker) misses(g goal, v any) string {
	if containsValue(g.taken, v) {
		return "has too few different values for a list without repeats"
	}
	for _, n := range g.all {
		if why := m.fault(n, v); why != "" {
			return why
		}
	}
	if m.count(g.none, v) > 0 {
		return phrases["not"]
	}
	return m.refusal
}

func containsValue(values []any, v any) bool {
	return slices.ContainsFunc(values, func(other any) bool { return reflect.DeepEqual(other, v) })
}

// authored lists the values that the schemas themselves offer, best first.
func (m *maker) authored(nodes []*node) (values []any) {
	for _, name := range [...]string{"const", "examples", "example", "default", "enum"} {
		for _, n := range nodes {
			written := n.member(name)
			if written == nil {
				continue
			}
			v, _ := protocol.Decode(written.raw) // it was parsed with the schema
			if several, ok := v.([]any); ok && written.shape == list {
				m.spend(len(several) / 8)
				shuffle(m.Rand, several)
				values = append(values, slices.DeleteFunc(slices.Clone(several), func(v any) bool { return v == nil })...)
				if slices.Contains(several, nil) {
					values = append(values, nil)
				}
			} else {
				values = append(values, v)
			}
		}
	}
	return values
}

func (m *maker) build(f *form, at *place) (any, *impasse) {
	if slices.ContainsFunc(f.all, func(n *node) bool { return n.enum != nil }) {
		return nil, impossible(at, `no value of its "enum" or "const" meets the other keywords`)
	}
	switch t := m.chooseType(f, at); t {
	case objectType:
		return m.object(f, at)
	case arrayType:
		return m.array(f, at)
	case stringType:
		return m.text(f, at)
	case integerType, fractionType:
		return m.number(f, at, t == integerType)
	case booleanType:
		return m.IntN(2) == 0, nil
	case nullType:
		return nil, nil
	}
	return nil, impossible(at, "its schemas allow no type of value")
}

func shuffle[T any](r *rand.Rand, items []T) {
	r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

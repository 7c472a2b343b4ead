package example

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/brianvoe/gofakeit/v7"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

const (
	// maxSteps bounds the work on one example. valueBudget is about how many values it has, unless it needs more.
	maxSteps, valueBudget = 1 << 20, 600
	// maxTries is how many attempts one value gets.
	maxTries = 48
	// Optional parts become rarer below fullDepth, and are left out from minimalDepth on.
	fullDepth, minimalDepth, maxDepth = 3, 7, 48
)

// builder makes one example.
type builder struct {
	schema.Walker
	*rand.Rand
	fake    *gofakeit.Faker
	heights map[*schema.Node]int
}

// goal is what a value must do: pass every schema in all, fail every schema in none, and differ from the values in taken.
type goal struct {
	all, none []*schema.Node
	taken     []any
}

// location is where in the example a value goes.
type location struct {
	parent *location
	// name is that of the nearest field. An item also has an index.
	name, index string
	depth       int
	// budget is the share of valueBudget that is left for this value.
	budget int
	node   *schema.Node
}

func (p *location) child(name, index string, budget int) *location {
	return &location{parent: p, name: name, index: index, depth: p.depth + 1, budget: budget}
}

// needsMinimalValue reports whether the value should have only what it must.
func (p *location) needsMinimalValue() bool { return p.budget <= 0 || p.depth >= minimalDepth }

func (p *location) path() string {
	switch {
	case p.parent == nil:
		return ""
	case p.index != "":
		return p.parent.path() + "[" + p.index + "]"
	}
	return schema.JoinPath(p.parent.path(), schema.FieldPath(p.name))
}

// unsatisfiable says why no value was found for a location. Permanent means that the same choices would fail again.
type unsatisfiable struct {
	at        *location
	why       string
	permanent bool
}

func impossible(at *location, why string) *unsatisfiable { return &unsatisfiable{at, why, true} }

// cycleAt names the outermost location on the path to p whose schema comes up again further down.
func cycleAt(p *location) *unsatisfiable {
	failure, seen := impossible(p, "is nested too deeply"), map[*schema.Node]bool{}
	for ; p != nil; p = p.parent {
		if p.node != nil && seen[p.node] {
			failure = impossible(p, "is required and contains itself without end; make a field on the cycle optional or nullable")
		}
		seen[p.node] = true
	}
	return failure
}

func (b *builder) value(g goal, at *location) (any, *unsatisfiable) {
	if at.depth > maxDepth {
		return nil, cycleAt(at)
	}
	if len(g.all) > 0 {
		at.node = g.all[0]
	}
	var first *unsatisfiable
	for try, deepFailures := 0, 0; try < maxTries && b.Spend(4); try++ {
		a := b.newAttempt(g, at, try)
		if try == 0 || a.choiceCount > 1 {
			for _, v := range b.declaredValues(a.all) {
				if b.mismatch(g, v) == "" {
					return v, nil
				}
			}
		}
		v, failure := b.build(&a, at)
		if failure == nil {
			why := b.mismatch(g, v)
			if why == "" {
				return v, nil
			}
			failure = &unsatisfiable{at: at, why: why}
		}
		first = cmp.Or(first, failure)
		if failure.permanent {
			// A failure deeper in the value is costly to repeat, so it ends the attempts sooner.
			if failure.at != at {
				deepFailures++
			}
			if a.choiceCount == 1 && len(g.none) == 0 || deepFailures >= 4*a.choiceCount {
				break
			}
		}
	}
	first = cmp.Or(first, &unsatisfiable{at: at, why: "is too complex to make an example of"})
	return nil, impossible(first.at, first.why)
}

// optional is like value, but a failure leaves enough steps for the rest of the example.
func (b *builder) optional(g goal, at *location) (any, bool) {
	kept, stopped := max(b.Steps-b.Steps/8, 0), b.Stopped
	b.Steps -= kept
	v, failure := b.value(g, at)
	b.Steps, b.Stopped = b.Steps+kept, stopped
	return v, failure == nil
}

// mismatch says how v falls short of a goal, or gives "".
func (b *builder) mismatch(g goal, v any) string {
	if containsValue(g.taken, v) {
		return "has too few different values for a list without repeats"
	}
	for _, n := range g.all {
		for _, part := range n.Conjuncts() {
			if text, ok := v.(string); ok && part.Pattern != nil && !b.Matches(part.Pattern, text) {
				return "no text was found that matches" + strings.TrimPrefix(schema.Message("pattern", part.Pattern.Source), "must match")
			}
		}
		if violations := b.Check(n, v); violations != nil {
			return schema.Summary(violations[:1])
		}
	}
	if slices.ContainsFunc(g.none, func(n *schema.Node) bool { return b.Fits(n, v) }) {
		return schema.Message("not", "")
	}
	return b.Stopped
}

func containsValue(values []any, v any) bool {
	return slices.ContainsFunc(values, func(other any) bool { return reflect.DeepEqual(other, v) })
}

// declaredValues lists the values that are written in the schemas, best first.
func (b *builder) declaredValues(nodes []*schema.Node) (values []any) {
	for _, name := range [...]string{"const", "examples", "example", "default", "enum"} {
		for _, n := range nodes {
			written := n.Value(name)
			if written == nil {
				continue
			}
			v, _ := protocol.Decode(written) // it was parsed with the schema
			if several, ok := v.([]any); ok && (name == "examples" || name == "enum") {
				b.Spend(len(several) / 8)
				shuffle(b.Rand, several)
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

func (b *builder) build(a *attempt, at *location) (any, *unsatisfiable) {
	if slices.ContainsFunc(a.all, func(n *schema.Node) bool { return n.Value("enum") != nil || n.Value("const") != nil }) {
		return nil, impossible(at, `no value of its "enum" or "const" meets the other keywords`)
	}
	switch t := b.chooseType(a, at); t {
	case schema.ObjectType:
		return b.object(a, at)
	case schema.ArrayType:
		return b.array(a, at)
	case schema.StringType:
		return b.text(a, at)
	case schema.IntegerType, schema.FractionType:
		return b.number(a, at, t == schema.IntegerType)
	case schema.BooleanType:
		return b.IntN(2) == 0, nil
	case schema.NullType:
		return nil, nil
	}
	return nil, impossible(at, "its schemas allow no type of value")
}

func shuffle[T any](r *rand.Rand, items []T) {
	r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

func subsOf(nodes []*schema.Node, keyword string) []*schema.Node {
	return schema.Collect(nodes, func(n *schema.Node) *schema.Node { return n.Sub(keyword) })
}

// Package example makes up values that pass a schema.
package example

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/brianvoe/gofakeit/v7"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Maker makes examples of one schema. It is safe for concurrent use.
type Maker struct {
	schema  *schema.Schema
	heights func() map[*schema.Node]int
}

// New is cheap: the work is done on first use.
func New(s *schema.Schema) *Maker {
	return &Maker{s, sync.OnceValue(func() map[*schema.Node]int { return measureHeights(s.Root()) })}
}

// JSON gives a new example, with its keys in the schema's order: the author's own value where there is one, and
// otherwise a plausible one. It depends only on the schema and on the state of rng.
func (m *Maker) JSON(rng *rand.Rand) (protocol.Raw, error) {
	v, err := m.Part([]*schema.Node{m.schema.Root()}, rng)
	if err != nil {
		return nil, err
	}
	return m.Encode(v)
}

// Part gives a value that fits some nodes of the maker's schema all at once.
func (m *Maker) Part(nodes []*schema.Node, rng *rand.Rand) (any, error) {
	b := builder{Walker: schema.Walker{Steps: maxSteps}, Rand: rng, fake: gofakeit.NewFaker(rng, false), heights: m.heights()}
	v, failure := b.value(goal{all: nodes}, &location{budget: valueBudget})
	if failure != nil {
		why := schema.Violation{Path: failure.at.path(), Message: cmp.Or(b.Stopped, failure.why)}
		return nil, errors.New("no example fits the schema: " + schema.Summary([]schema.Violation{why}))
	}
	return v, nil
}

// Encode writes a value with its keys in the schema's order.
func (m *Maker) Encode(v any) (protocol.Raw, error) {
	return protocol.Append(nil, v, orderOf([]*schema.Node{m.schema.Root()}, v))
}

// orderOf gives the order in which the schemas name the keys of v, at every depth.
func orderOf(nodes []*schema.Node, v any) *protocol.Order {
	if schema.TypesOf(v)&(schema.ObjectType|schema.ArrayType) == 0 {
		return nil
	}
	nodes = schema.Expand(nodes)
	order, w := &protocol.Order{}, schema.Walker{}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			order.Children = append(order.Children, orderOf(schema.ItemSchemas(nodes, i), item))
		}
	case map[string]any:
		for _, name := range schema.Distinct(append(schema.PropertyNames(nodes), slices.Sorted(maps.Keys(v))...)) {
			if field, ok := v[name]; ok {
				order.Keys = append(order.Keys, name)
				order.Children = append(order.Children, orderOf(w.FieldSchemas(nodes, name), field))
			}
		}
	}
	return order
}

package example

import (
	"math/rand/v2"

	"github.com/brianvoe/gofakeit/v7"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Part gives a value that fits some nodes of the maker's schema all at once, and false if it finds none.
func (m *Maker) Part(nodes []*schema.Node, rng *rand.Rand) (any, bool) {
	b := builder{Walker: schema.Walker{Steps: maxSteps}, Rand: rng, fake: gofakeit.NewFaker(rng, false), heights: m.heights()}
	v, failure := b.value(goal{all: nodes}, &location{budget: valueBudget})
	return v, failure == nil
}

// Encode writes a value with its keys in the schema's order.
func (m *Maker) Encode(v any) (protocol.Raw, error) {
	return protocol.Append(nil, v, orderOf([]*schema.Node{m.schema.Root()}, v))
}

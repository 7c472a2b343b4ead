// Package example makes up values that pass a schema.
package example

import (
	"math/rand/v2"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Maker makes examples of one schema. It is safe for concurrent use.
type Maker struct{ schema *schema.Schema }

// New is cheap: the work is done on first use.
func New(s *schema.Schema) *Maker { return &Maker{s} }

// JSON gives a new example, with its keys in the schema's order. It depends only on the schema and on the state of rng.
func (m *Maker) JSON(rng *rand.Rand) (protocol.Raw, error) {
	v, err := m.schema.Example(rng)
	if err != nil {
		return nil, err
	}
	return protocol.Append(nil, v, m.schema.Order(v))
}

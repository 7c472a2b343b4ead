// Package replay finds the prepared answer for a call. Replay entries and run-time stubs share its Matcher.
package replay

import (
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Pattern says which calls an entry answers.
type Pattern struct {
	// Params must equal the call's. Nil stands for none.
	Params map[string]any
	// Partial means that the call's params need only contain Params, as for "when": a map may have more keys at any
	// depth, and a list must match in length and order. With no Params, every call fits.
	Partial bool
	// Masked means that the stars of a mask in Params stand for any text.
	Masked bool
}

// Key is equal for patterns that are written alike.
func (p Pattern) Key() string {
	key := Key(p.Params)
	if p.Masked {
		key += " masked"
	}
	if p.Partial {
		key += " when"
	}
	return key
}

// Matcher finds the patterns that fit a call. It is safe for concurrent use.
type Matcher struct {
	// patterns have their defaults filled in, unless they are partial.
	patterns []Pattern
	// schema has the defaults, and may be nil.
	schema *schema.Schema
	// exact has the indexes of the plain patterns by their Key. Those in masked and partial are tried one by one.
	exact           map[string][]int
	masked, partial []int
}

// NewMatcher indexes patterns, and changes none. Params, which may be nil, is the schema whose defaults are filled in
// before anything is compared.
func NewMatcher(patterns []Pattern, params *schema.Schema) *Matcher {
	m := &Matcher{patterns: slices.Clone(patterns), schema: params, exact: map[string][]int{}}
	for i := range m.patterns {
		p := &m.patterns[i]
		if p.Partial {
			// A key that it leaves out may have any value, so a default would narrow it.
			m.partial = append(m.partial, i)
			continue
		}
		p.Params = WithDefaults(p.Params, m.schema)
		if p.Masked {
			m.masked = append(m.masked, i)
		} else {
			key := Key(p.Params)
			m.exact[key] = append(m.exact[key], i)
		}
	}
	return m
}

// Key is equal for params that differ only in the order of their keys and the spelling of their numbers.
func Key(params map[string]any) string {
	key, _ := protocol.Marshal(protocol.ByValue(params)) // they were JSON, and come back with their keys sorted
	return string(key)
}

// WithDefaults gives params with the defaults of a schema, which may be nil. It does not change them.
func WithDefaults(params map[string]any, s *schema.Schema) map[string]any {
	if s == nil || !s.HasDefaults() {
		return params
	}
	filled := protocol.Clone(params).(map[string]any)
	s.FillDefaults(filled)
	return filled
}

// Match gives the indexes of the patterns that fit a call, in order. The caller must not change them.
// A masked pattern fits only if no plain one does.
func (m *Matcher) Match(params map[string]any) []int {
	params = WithDefaults(params, m.schema)
	var found []int
	if len(m.exact) > 0 {
		found = m.exact[Key(params)]
	}
	if found == nil {
		found = m.fitting(m.masked, params)
	}
	if partial := m.fitting(m.partial, params); partial != nil {
		found = append(partial, found...)
		slices.Sort(found)
	}
	return found
}

func (m *Matcher) fitting(indexes []int, params map[string]any) (found []int) {
	for _, i := range indexes {
		if compare(m.patterns[i], params, fits).distance == 0 {
			found = append(found, i)
		}
	}
	return found
}

// Nearest gives the pattern that differs least from a call, and among those the first with the most equal values.
// It has no differences if it fits. It gives nil if there are no patterns.
func (m *Matcher) Nearest(params map[string]any) *Miss {
	params = WithDefaults(params, m.schema)
	best, nearest := -1, comparison{}
	for i, p := range m.patterns {
		if c := compare(p, params, measures); best < 0 || c.distance < nearest.distance || c.distance == nearest.distance && c.equal > nearest.equal {
			best, nearest = i, c
		}
	}
	if best < 0 {
		return nil
	}
	return &Miss{Index: best, Differences: compare(m.patterns[best], params, explains).differences}
}

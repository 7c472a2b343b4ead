package schema

import (
	"maps"
	"slices"
	"strconv"
)

// A library keeps about a kilobyte for each violation, and can't be told to stop: one message could cost gigabytes.
// So a value with more than largeValue parts is first given to it in small pieces, until there is enough to report.
const largeValue, smallPiece = 20_000, 1000

// pieceSearch follows only the schemas that are sure to apply, so all that it finds is a violation of the whole.
type pieceSearch struct {
	Walker
	found []finding
}

// findInPieces gives the first violations inside a large value. Nil does not mean that the value is valid.
func findInPieces(n *Node, v any) []finding {
	if subtractParts(v, largeValue) >= 0 || n.doc.dynamic {
		return nil
	}
	f := pieceSearch{Walker: Walker{Steps: walkSteps}}
	f.visit(n, v, make([]string, 0, 16))
	return f.found
}

func (f *pieceSearch) done() bool { return len(f.found) >= maxViolations || f.Stopped != "" }

func (f *pieceSearch) visit(n *Node, v any, path []string) {
	if n == nil || f.done() {
		return
	}
	if subtractParts(v, smallPiece) >= 0 {
		if f.accepts(n, v) || f.done() {
			return
		}
		// A piece that does not compile alone is left to the check of the whole.
		if validate, err := n.doc.set.library.validator(n); err == nil {
			f.found = append(f.found, prefixPaths(path, validate(plainValue(v, new(int))))...)
		}
		return
	}
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && !f.done(); i++ {
			f.visit(n.Item(i), v[i], append(path, strconv.Itoa(i)))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			f.eachFieldSchema(n, name, func(sub *Node) {
				if sub != n.Additional || !sub.RefusesAll() {
					f.visit(sub, v[name], append(path, name))
				} else if !f.done() {
					f.found = append(f.found, finding{path: extend(path, name), keyword: "additionalProperties"})
				}
			})
		}
	}
	n.eachCertain(TypesOf(v), func(part *Node) { f.visit(part, v, path) })
}

// prefixPaths puts path in front of the paths of findings, in place.
func prefixPaths(path []string, found []finding) []finding {
	for i, f := range found {
		found[i].path, found[i].forms = slices.Concat(path, f.path), prefixPaths(path, slices.Clone(f.forms))
	}
	return found
}

// subtractParts takes the number of v's parts from limit, and stops counting below zero.
func subtractParts(v any, limit int) int {
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && limit >= 0; i++ {
			limit = subtractParts(v[i], limit)
		}
	case map[string]any:
		for _, field := range v {
			if limit = subtractParts(field, limit); limit < 0 {
				break
			}
		}
	}
	return limit - 1
}

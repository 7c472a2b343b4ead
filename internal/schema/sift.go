package schema

import (
	"slices"
	"strconv"
)

// A library keeps about a kilobyte for each fault, and can't be told to stop: one message could cost gigabytes.
// So a value with more than siftAbove parts is first checked in pieces, until there are enough faults to report.
const siftAbove, pieceParts = 20_000, 1000

// sifter is one such search. It follows only the schemas that are sure to apply, so all that it finds is a fault.
type sifter struct {
	walker
	schema *Schema
	found  []finding
}

// sift gives the first faults inside a large value. Nil does not mean that the value is valid.
func (s *Schema) sift(v any) []finding {
	if roomAfter(v, siftAbove) >= 0 || s.root.doc.dynamic {
		return nil
	}
	f := sifter{walker: walker{steps: planSteps}, schema: s}
	f.visit(s.root, v, make([]string, 0, 16))
	return f.found
}

func (f *sifter) done() bool { return len(f.found) >= maxViolations || f.steps < 0 }

func (f *sifter) visit(n *node, v any, path []string) {
	if n == nil || f.done() {
		return
	}
	if roomAfter(v, pieceParts) >= 0 {
		f.check(n, v, path)
		return
	}
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && !f.done(); i++ {
			f.visit(n.item(i), v[i], append(path, strconv.Itoa(i)))
		}
	case map[string]any:
		for _, name := range sortedKeys(v) {
			f.fieldSchemas(n, name, func(sub *node) {
				if sub != n.additional || !sub.refusesAll() {
					f.visit(sub, v[name], append(path, name))
				} else if !f.done() {
					f.found = append(f.found, finding{path: extend(path, name), keyword: "additionalProperties"})
				}
			})
		}
	}
	n.certain(typesOf(v), func(part *node) { f.visit(part, v, path) })
}

// check adds the faults of a small value.
func (f *sifter) check(n *node, v any, path []string) {
	if f.accepts(n, v) || f.done() {
		return
	}
	piece, ok := f.schema.pieces.Load(n)
	if !ok {
		piece, _ = f.schema.pieces.LoadOrStore(n, newSchema(n, f.schema.nearest))
	}
	if library, err := piece.(*Schema).library(); err == nil {
		f.found = append(f.found, rooted(path, library(plainValue(v, new(int))))...)
	}
}

// rooted puts path in front of the paths of findings, in place.
func rooted(path []string, found []finding) []finding {
	for i, f := range found {
		found[i].path, found[i].forms = slices.Concat(path, f.path), rooted(path, slices.Clone(f.forms))
	}
	return found
}

// roomAfter takes the number of v's parts from room, and stops counting below zero.
func roomAfter(v any, room int) int {
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfter(v[i], room)
		}
	case map[string]any:
		for _, field := range v {
			if room = roomAfter(field, room); room < 0 {
				break
			}
		}
	}
	return room - 1
}

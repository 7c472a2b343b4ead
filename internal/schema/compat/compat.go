// Package compat compares two versions of a schema, and lists the changes that could break a client.
package compat

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

const (
	maxSteps = 1 << 20
	// maxChanges bounds the changes that are listed, and maxTrialChanges those that are kept of one trial.
	maxChanges, maxTrialChanges = 100, 10
	cannotCompare               = "changed in a way that can't be judged"
)

// Narrowings lists the ways in which the published schema after refuses params that before accepts.
// A new optional field is not one of them, although an open schema let any value pass under its name.
// In a path, "[]" is any item and "*" any field that is not named.
func Narrowings(before, after protocol.Raw) []schema.Violation { return compare(before, after, false) }

// Weakenings lists what a reader of results could rely on under the published schema before, and can't under after.
// Readers are taken to ignore fields that they do not know.
func Weakenings(before, after protocol.Raw) []schema.Violation { return compare(after, before, true) }

func compare(from, to protocol.Raw, results bool) []schema.Violation {
	var roots [2]*schema.Node
	for i, raw := range [...]protocol.Raw{from, to} {
		s, err := schema.CompilePublished(raw)
		if err != nil {
			return []schema.Violation{{Message: cannotCompare + ": " + err.Error()}}
		}
		roots[i] = s.Root()
	}
	c := comparer{Walker: schema.Walker{Steps: maxSteps}, results: results}
	if c.Equal(roots[0], roots[1]) {
		return nil
	}
	found := c.run(setOf(roots[0]), setOf(roots[1]))
	if c.Stopped != "" || len(found) == 0 && (roots[0].Dynamic() || roots[1].Dynamic()) {
		found = append(found, schema.Violation{Message: cannotCompare})
	}
	return found
}

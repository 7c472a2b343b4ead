package schema

import (
	"context"
	"slices"
	"time"
)

// walkSteps is the allowance of one pass over a value.
const walkSteps = 1 << 23

// Walker is one pass over a value and its schema. It has an allowance of steps, since combinators that refer to
// themselves can make the work grow exponentially with a value's depth.
type Walker struct {
	// Steps is what is left of the allowance.
	Steps int
	// Stopped says why the pass gave up, and is "" until it does. What the pass found after that means nothing.
	Stopped   string
	stoppedAt []string
	// filled means that it has added a default.
	filled bool
	// backtracking is the time spent in patterns that have no linear bound.
	backtracking time.Duration

	// ctx, unless nil, ends the pass and has its account. err is the error of either, if that stopped it.
	ctx context.Context
	err error
	// charged and unpaid are the bytes that it has built, and has or has not yet charged for.
	charged, unpaid int
	// patternBytes is how much text a library may match against patterns, and longMatches says for each match of a
	// long text whether its outcome matters. checkCost works out both.
	patternBytes int
	longMatches  map[textMatch]bool
	// matchesAhead makes checkCost carry out those matches.
	matchesAhead bool
	// whole, unless nil, is the schema of the value whose pieces the pass checks.
	whole *Node
}

// Spend takes steps from the allowance, and reports whether the pass may go on.
func (w *Walker) Spend(steps int) bool {
	w.Steps = max(w.Steps-steps, -1)
	if w.Steps < 0 {
		w.stop("is too complex to check against the schema")
	}
	return w.Stopped == ""
}

func (w *Walker) stop(why string, path ...string) {
	if w.Stopped == "" {
		w.Stopped, w.stoppedAt = why, slices.Clone(path)
	}
}

// Fits reports whether v is valid under n, which may be any node of a schema.
func (w *Walker) Fits(n *Node, v any) bool {
	return w.Spend(1) && n.Admits&TypesOf(v) != 0 && w.Check(n, v) == nil
}

// FitsAll reports whether v is valid under every one of the nodes.
func (w *Walker) FitsAll(nodes []*Node, v any) bool {
	return !slices.ContainsFunc(nodes, func(n *Node) bool { return !w.Fits(n, v) })
}

// Check gives the ways in which v breaks n, which may be any node of a schema, or nil.
func (w *Walker) Check(n *Node, v any) []Violation {
	if w.accepts(n, v) {
		return nil
	}
	violations := w.askLibrary(n, v, plainValue(v, new(int)))
	if w.Stopped == numberTooLarge {
		w.Stopped = "" // that concerns only this value, and the caller may have others
	}
	return violations
}

// eachFieldSchema visits the schemas that apply to the field with this name.
func (w *Walker) eachFieldSchema(n *Node, name string, visit func(*Node)) {
	own := n.ByName[name]
	named := own != nil
	if named {
		visit(own)
	}
	for _, p := range n.Patterns {
		if w.Matches(p.Pattern, name) {
			named = true
			visit(p.Node)
		}
	}
	if !named && n.Additional != nil {
		visit(n.Additional)
	}
}

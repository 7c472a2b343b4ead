package schema

import (
	"context"
	"math"

	"mcpproxy/internal/budget"
)

// Checker checks values for one call. It stops when its context ends, and charges the call's account for what it builds.
type Checker struct {
	schema *Schema
	ctx    context.Context
	// Err is the error of the context or the account that stopped a check. The violations then say only that it stopped.
	Err error
}

// Checker gives one for the work of a context.
func (s *Schema) Checker(ctx context.Context) *Checker { return &Checker{schema: s, ctx: ctx} }

func (c *Checker) walker() Walker { return Walker{Steps: walkSteps, ctx: c.ctx} }

// stopped gives the violation of a pass that gave up, or nil.
func (c *Checker) stopped(w *Walker) []Violation {
	if w.err != nil {
		c.Err = w.err
	}
	if w.Stopped == "" {
		return nil
	}
	return []Violation{{Message: w.Stopped}}
}

// CheckParams fills in defaults, in place, and validates the outcome. Filled means that there were some to add.
func (c *Checker) CheckParams(v any) (filled bool, _ []Violation) {
	w := c.walker()
	w.fill(c.schema.root, v, depth{})
	if w.Stopped != "" {
		return w.filled, c.stopped(&w)
	}
	return w.filled, c.Validate(v)
}

// CheckResult drops the fields that a field list does not name and validates the rest. It never changes v.
func (c *Checker) CheckResult(v any) (any, []Violation) {
	if c.acceptsAtOnce(v) {
		return v, nil
	}
	if root := c.schema.root; root.drops {
		w := c.walker()
		if v = w.drop(root, v); w.Stopped != "" {
			return v, c.stopped(&w)
		}
	}
	return v, c.Validate(v)
}

// Validate gives the first ten ways in which v breaks the schema, in order of path, or nil.
func (c *Checker) Validate(v any) []Violation {
	if c.acceptsAtOnce(v) {
		return nil
	}
	violations := c.askLibrary(v)
	// A library also refuses what would cost it too much, which the fast path may still prove valid.
	if violations != nil && c.schema.oldDraft && c.accepts(v) {
		c.Err = nil
		return nil
	}
	return violations
}

func (c *Checker) acceptsAtOnce(v any) bool { return !c.schema.oldDraft && c.accepts(v) }

func (c *Checker) accepts(v any) bool {
	w := c.walker()
	return w.accepts(c.schema.root, v)
}

// libraryBytesPerPart is about what a library's copy of a value takes for each of its parts.
const libraryBytesPerPart = 160

func (c *Checker) askLibrary(v any) []Violation {
	w := c.walker()
	defer w.refund()
	if !w.charge(libraryBytesPerPart * (math.MaxInt32 - subtractParts(v, math.MaxInt32))) {
		return c.stopped(&w)
	}
	violations := w.validate(c.schema.root, v)
	if w.err != nil {
		return c.stopped(&w)
	}
	return violations
}

// chargeStep is how much a pass may build before it charges for it, so that a small value never asks the account.
const chargeStep = 64 << 10

// charge pays for bytes that the pass is about to build, and reports whether it may go on.
func (w *Walker) charge(bytes int) bool {
	if w.unpaid += bytes; w.unpaid >= chargeStep && w.ctx != nil && w.err == nil {
		if !w.interrupt(budget.Charge(w.ctx, w.unpaid)) {
			w.charged += w.unpaid
		}
		w.unpaid = 0
	}
	return w.Stopped == ""
}

// refund is called once all that the pass built is garbage.
func (w *Walker) refund() {
	if w.charged > 0 {
		budget.From(w.ctx).Refund(w.charged)
	}
	w.charged, w.unpaid = 0, 0
}

// interrupt stops the pass if its context or account gave an error, and reports whether it did.
func (w *Walker) interrupt(err error) bool {
	if err != nil {
		w.err = err
		w.stop("could not be checked in the time and memory that the call has")
	}
	return err != nil
}

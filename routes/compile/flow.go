package compile

import (
	"slices"
	"time"

	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// Flow is a compiled flow, as the steps that call it see it.
type Flow struct {
	// Params and Result are nil when anything passes.
	Params, Result *schema.Schema
	Body           *Body
	// Live serves it, and Mock does so for a route that is mocked.
	Live, Mock *engine.Endpoint
	// BlankMock means that its mock has nothing to make a value from.
	BlankMock bool
	// Hash changes when anything that decides its value does.
	Hash string
}

// Include takes on what is known of a flow that a step calls, as if its steps were written there.
func (b *Block) Include(flow *Flow) {
	own, its := b.Facts, flow.Body
	own.Backends, own.Requests = appendNew(own.Backends, its.Backends), appendNew(own.Requests, its.Requests)
	own.Targets, own.Pins, own.SpelledOut = appendNew(own.Targets, its.Targets), appendNew(own.Pins, its.Pins), appendNew(own.SpelledOut, its.SpelledOut)
	own.BlindWrites, own.Sends, own.Failures = appendNew(own.BlindWrites, its.BlindWrites), appendNew(own.Sends, its.Sends), appendNew(own.Failures, its.Failures)
	own.Asks, own.Writes, own.CallsRoutes = own.Asks || its.Asks, own.Writes || its.Writes, own.CallsRoutes || its.CallsRoutes
	own.NeedsMock, own.Undocumented = own.NeedsMock || flow.BlankMock, own.Undocumented || flow.BlankMock
	own.UsesState = own.UsesState || its.UsesState
	own.Called = append(own.Called, flow.Hash...)
	if b.Decl.If == nil && len(own.Needs) < maxNeeds {
		own.Needs = append(own.Needs, its.Needs...)
	}
	for _, path := range its.Reads.Paths {
		if template.AboutCaller(path) && !slices.ContainsFunc(b.Reads.Paths, func(read []string) bool { return slices.Equal(read, path) }) {
			b.Reads.Note(path)
		}
	}
	b.Waits = min(b.Waits+its.Waits, maxWaits)
}

// Where flows each call the next one twice, what is known of them doubles with each. These bound the questions that are
// checked ahead of a run, and keep the sum of the sleeps from overflowing.
const (
	maxNeeds = 64
	maxWaits = 1_000_000 * time.Hour
)

// appendNew adds the items that a list lacks.
func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

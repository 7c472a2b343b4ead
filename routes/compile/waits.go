package compile

import (
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// stateUse is a state step that waits for a value or gives one.
type stateUse struct {
	decl      *config.StateStep
	inTrigger bool
	// reporter has the subject and the trail of the step.
	reporter node.Reporter
}

// NoteState is told of each state step.
func (b *Block) NoteState(decl *config.StateStep) {
	if decl.Wait != nil || decl.Set != nil || decl.Incr != nil {
		b.stateUses = append(b.stateUses, stateUse{decl, b.Route.Kind == protocol.Trigger, node.Reporter{Subject: b.Subject, Trail: b.Trail}})
	}
}

// CheckStateWaits warns of a wait that seems meant for a trigger's write, but that no step can end. A trigger is a
// caller of its own, so both steps must be shared.
func (c *Compiler) CheckStateWaits() {
	writes := slices.DeleteFunc(slices.Clone(c.stateUses), func(use stateUse) bool { return use.decl.Wait != nil })
	if !slices.ContainsFunc(writes, func(write stateUse) bool { return write.inTrigger }) {
		return
	}
	for _, wait := range c.stateUses {
		ends := func(write stateUse) bool {
			return write.decl.Shared == wait.decl.Shared && (write.decl.Shared || !write.inTrigger)
		}
		if wait.decl.Wait != nil && !wait.inTrigger && !slices.ContainsFunc(writes, ends) {
			wait.reporter.Warn(wait.decl.At("wait"), "no step sets a value where this one waits for it", "a trigger has state of its own; write shared: true in its step and in this one")
			c.Problems = append(c.Problems, wait.reporter.Problems...)
		}
	}
}

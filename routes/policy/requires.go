package policy

import (
	"context"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Requires refuses a client that did not declare these capabilities, or those that the questions need.
func Requires(capabilities []string, questions []protocol.Question) Middleware {
	if len(capabilities)+len(questions) == 0 {
		return nil
	}
	return gate(func(_ context.Context, inv *engine.Invocation) error {
		if len(questions) > 0 && !inv.CanAsk {
			return inv.CannotAsk()
		}
		missing := slices.DeleteFunc(slices.Clone(capabilities), inv.Client.Declares)
		for _, q := range questions {
			if lacking := inv.Client.Lacks(q); lacking != "" {
				missing = appendNew(missing, lacking)
			}
		}
		if len(missing) == 0 {
			return nil
		}
		return &engine.Failure{Public: protocol.MissingCapabilities(inv.Name, missing)}
	})
}

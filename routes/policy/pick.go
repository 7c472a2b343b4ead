package policy

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// Pick keeps only some fields of a result's value.
func Pick(paths protocol.Paths, format result.Format) Middleware {
	if len(paths) == 0 {
		return nil
	}
	var warned sync.Once
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			got, err := next(ctx, inv)
			if err != nil {
				return got, err
			}
			if err := budget.Charge(ctx, got.Fields.Size()); err != nil { // it may pick nearly all
				return engine.Result{}, err
			}
			defer budget.From(ctx).Refund(got.Fields.Size()) // what is picked takes the place of the whole
			picked, found := format.Pick(got, paths)
			if !found {
				warned.Do(func() {
					inv.Logger.Warn("a result has none of the fields that pick names, so it was emptied", inv.LogName(), zap.Strings("pick", paths))
				})
			}
			return picked, nil
		}
	}
}

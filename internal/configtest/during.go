package configtest

import (
	"context"

	"mcpproxy/routes"
)

// sendWithDuring makes a call, and beside it those of its during. Missed, unless nil, is the first item that was not
// made. An item that fails cancels the call, while one that has begun may outlast it.
func (tr *testRun) sendWithDuring(ctx context.Context, table *routes.Table, c *call) (got map[string]any, missed *call) {
	if c.during == nil {
		return tr.send(ctx, table, c), nil
	}
	running, end := context.WithCancel(ctx)
	defer end()
	send := func() {
		got = tr.send(running, table, c)
		end()
	}
	runItems := func() {
		for _, item := range c.during {
			if tr.clock.Sleep(running, item.Advance) != nil {
				missed = item
				return
			}
			tr.runCall(ctx, table, item)
			tr.current = c
			if tr.failures != nil {
				end()
			}
		}
	}
	jobs := []func(){send, runItems}
	_ = tr.clock.Concurrently(ctx, len(jobs), len(jobs), func(_ context.Context, i int) error { // no job gives an error
		jobs[i]()
		return nil
	})
	return got, missed
}

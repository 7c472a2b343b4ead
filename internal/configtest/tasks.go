package configtest

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// taskObserver ties the background runs of tasks to their test. It learns their values, which a stored result may lack,
// and stops them when the test is out of real time.
type taskObserver struct {
	run  *testRun
	test context.Context
}

// Begin implements routes.Observer.
func (o taskObserver) Begin(ctx context.Context, _ *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	if req.Task == "" {
		return ctx, func(routes.Result, *protocol.Error) {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(o.test, cancel)
	return ctx, func(result routes.Result, _ *protocol.Error) {
		stop()
		cancel()
		o.run.value(name, result)
	}
}

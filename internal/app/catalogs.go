package app

import "context"

// AwaitCatalogs waits until each catalogue has been tried once, however long that takes, and serves what has come.
// It is for a proxy that is not watching for changes.
func (a *App) AwaitCatalogs(ctx context.Context) {
	a.live.upstreams.AwaitCatalogs(ctx)
	a.rebuild(a.live)
}

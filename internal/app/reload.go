package app

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/config/watch"
	"mcpproxy/internal/contract"
	"mcpproxy/routes"
)

// reloadWait is catalogWait for a reload, which must be live quickly.
const reloadWait = 250 * time.Millisecond

// Reload asks for the config to be read again, whether or not it has changed.
func (a *App) Reload() { wake(a.reloadAsked) }

// watch starts the one goroutine that rebuilds the table. Stop waits for it to end.
func (a *App) watch(ctx context.Context) (stop func(), err error) {
	watcher, err := watch.New()
	if err != nil {
		return nil, fmt.Errorf("watching the config: %w", err)
	}
	watcher.Watch(a.live.Sources)
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer watcher.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case <-watcher.Changes():
				watcher.Watch(a.reload(ctx))
			case <-a.reloadAsked:
				watcher.Watch(a.reload(ctx))
			case awaited := <-a.reloadAwaited:
				watcher.Watch(a.reload(ctx))
				close(awaited)
			case <-a.catalogChanged:
				if a.rebuild(a.live) {
					a.logs.Info("an upstream changed what it offers", a.served()...)
				}
			}
			a.logs.flush()
		}
	}()
	return func() { cancel(); <-done }, nil
}

// reload is all or nothing. It gives the files to watch, which are those of this attempt even if it failed.
func (a *App) reload(ctx context.Context) *node.Sources {
	start, before := time.Now(), a.live.Plan
	loaded := a.load(ctx)
	err := loaded.Err()
	if err == nil {
		err = a.adopt(ctx, loaded, reloadWait)
	}
	a.noteLoad(loaded, err)
	if err != nil {
		a.logs.Error("reload failed", zap.String("serving", "the last good config"), zap.String("problems", err.Error()))
		return loaded.Sources
	}
	if names := a.needRestart(loaded.Plan.Config); len(names) > 0 {
		a.logs.Warn("some changes need a restart", zap.Strings("settings", names))
	}
	a.logs.Info("reloaded", append(a.served(), zap.Duration("took", time.Since(start)))...)
	a.logContract(before, loaded.Plan)
	return loaded.Sources
}

// logContract says what a reload changed for clients. It runs after the swap, so that it delays nothing.
func (a *App) logContract(before, after *routes.Plan) {
	old, now := contract.Of(before), contract.Of(after)
	if old.Authenticates && !now.Authenticates && !a.opts.Local {
		a.logs.Warn("auth was removed, so anyone who can connect may call")
	}
	changes, level := contract.Diff(old, now), zap.InfoLevel
	if changes.Breaks() {
		level = zap.WarnLevel
	}
	if len(changes) > 0 {
		a.logs.Log(level, "the contract changed", zap.String("summary", changes.Counts()), zap.Strings("changes", changes.Brief()))
	}
}

func (a *App) needRestart(now *config.Config) []string {
	first := a.started.Plan.Config
	var names []string
	for _, setting := range []struct {
		name    string
		changed bool
	}{
		{"server.listen", !a.opts.Local && now.Server.Listen != first.Server.Listen},
		{"server.tls", !a.opts.Local && (now.Server.TLS == nil) != (first.Server.TLS == nil)},
		{"admin.listen", now.Admin.Listen != first.Admin.Listen},
		{"tracing", !sameTracing(now.Tracing, first.Tracing)},
		{"store", !reflect.DeepEqual(storeSettings(now), storeSettings(first))},
		{"server.name", first.Store != nil && now.Server.Name != first.Server.Name},
		{"log.format", now.Log.Format != first.Log.Format},
	} {
		if setting.changed {
			names = append(names, setting.name)
		}
	}
	return names
}

package app

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/config/watch"
	"mcpproxy/internal/admin"
	"mcpproxy/internal/contract"
	"mcpproxy/routes"
)

// reloadWait is catalogWait for a reload, which must be live quickly.
const reloadWait = 250 * time.Millisecond

// maxShownProblems bounds the problems in a reload's status. The log has them all.
const maxShownProblems = 100

// Reload reads the config again, whether or not it has changed, and returns once that attempt has ended.
// It fails only if ctx ends first; ReloadStatus has the outcome.
func (a *App) Reload(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case a.reloads <- done:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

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
			case awaited := <-a.reloads:
				watcher.Watch(a.reload(ctx))
				close(awaited)
			case awaited := <-a.awaitLists:
				deadline, cancel := context.WithTimeout(ctx, catalogWait)
				if a.awaitCatalogs(deadline) {
					a.logs.Info("read the upstreams' lists for the client", a.servedFields()...)
				}
				cancel()
				close(awaited)
			case <-a.catalogChanged:
				if a.rebuild(a.live) {
					a.logs.Info("an upstream changed what it offers", a.servedFields()...)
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
		err = a.apply(ctx, loaded, reloadWait)
	}
	a.updateReloadStatus(loaded, err)
	if err != nil {
		a.logs.Error("reload failed", zap.String("serving", "the last good config"), zap.String("problems", err.Error()))
		return loaded.Sources
	}
	if names := a.ReloadStatus().NeedRestart; len(names) > 0 {
		a.logs.Warn("some changes need a restart", zap.Strings("settings", names))
	}
	a.logs.Info("reloaded", append(a.servedFields(), zap.Duration("took", time.Since(start)))...)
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

func (a *App) needRestart(now *config.Config) (names []string) {
	first := a.started.Plan.Config
	check := func(name string, changed bool) {
		if changed {
			names = append(names, name)
		}
	}
	check("server.listen", !a.opts.Local && now.Server.Listen != first.Server.Listen)
	check("server.tls", !a.opts.Local && (now.Server.TLS == nil) != (first.Server.TLS == nil))
	check("admin.listen", now.Admin.Listen != first.Admin.Listen)
	check("tracing", !sameTracing(now.Tracing, first.Tracing))
	check("store", !reflect.DeepEqual(storeSettings(now), storeSettings(first)))
	check("server.name", first.Store.IsRedis() && now.Server.Name != first.Server.Name)
	check("log.format", now.Log.Format != first.Log.Format)
	return names
}

func sameTracing(a, b *config.Tracing) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.OTLP == b.OTLP && a.Sample == b.Sample &&
		slices.EqualFunc(a.Headers, b.Headers, func(x, y config.Entry[string]) bool { return x.Key == y.Key && x.Value == y.Value })
}

// ReloadStatus says how the last load of the config went.
func (a *App) ReloadStatus() admin.ReloadStatus { return *a.reloadStatus.Load() }

// updateReloadStatus records an attempt to serve a config, which failed if err is not nil.
func (a *App) updateReloadStatus(loaded *Loaded, err error) {
	var status admin.ReloadStatus
	if before := a.reloadStatus.Load(); before != nil {
		status = *before
	}
	status.OK, status.LastAttempt, status.Problems = err == nil, time.Now(), nil
	status.Attempts++
	if status.OK {
		status.LastSuccess, status.NeedRestart = status.LastAttempt, a.needRestart(loaded.Plan.Config)
	} else {
		status.Failures++
	}
	problems := loaded.Problems.Sorted()
	for _, p := range problems[:min(len(problems), maxShownProblems)] {
		p, excerpt := loaded.Sources.Show(p)
		status.Problems = append(status.Problems, admin.Problem{
			File: p.Pos.File, Line: p.Pos.Line, Column: p.Pos.Col, Warning: p.Warning,
			Message: a.Mask(p.Message), Hint: a.Mask(p.Hint), Excerpt: a.Mask(excerpt),
		})
	}
	if err != nil && loaded.Plan != nil {
		status.Problems = append(status.Problems, admin.Problem{Message: a.Mask(err.Error())})
	}
	a.reloadStatus.Store(&status)
}

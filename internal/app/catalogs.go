package app

import (
	"context"

	"mcpproxy/internal/protocol"
)

// AwaitCatalogs waits until each catalogue has been tried once, however long that takes, and serves what has come.
// It is for a proxy that is not watching for changes.
func (a *App) AwaitCatalogs(ctx context.Context) { a.awaitCatalogs(ctx) }

func (a *App) awaitCatalogs(ctx context.Context) (listsChanged bool) {
	if len(a.live.upstreams.MCP) == 0 {
		return false
	}
	a.live.upstreams.AwaitCatalogs(ctx)
	return a.rebuild(a.live)
}

// expectClient gives pool.Options.OnlyClient.
func (a *App) expectClient() func(context.Context) protocol.Client {
	switch {
	case a.opts.Stdio:
		a.clientKnown, a.awaitLists = make(chan struct{}), make(chan chan struct{})
		return func(ctx context.Context) protocol.Client {
			select {
			case <-a.clientKnown:
				return a.stdioClient
			case <-ctx.Done():
				return protocol.Client{}
			}
		}
	case a.opts.Local:
		return func(context.Context) protocol.Client {
			return protocol.Client{Capabilities: protocol.Raw(protocol.EveryQuestion)}
		}
	}
	return nil
}

// setStdioClient lets upstreams read their lists as the stdio client, and waits for those as a start would.
func (a *App) setStdioClient(ctx context.Context, client protocol.Client) {
	if !a.opts.Stdio {
		return
	}
	a.stdioClient = protocol.Client{Capabilities: client.Capabilities.Clone()}
	close(a.clientKnown)
	done := make(chan struct{})
	select {
	case a.awaitLists <- done:
		<-done
	case <-ctx.Done():
	}
}

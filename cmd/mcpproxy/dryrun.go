package main

import (
	"context"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/upstream"
)

// dryRun keeps the first request of a call, and ends the call there.
type dryRun struct {
	stop    context.CancelFunc
	once    sync.Once
	request string
}

func (d *dryRun) upstreams(specs []upstream.Spec) (*upstream.Set, error) {
	return upstream.DryRun(specs, buildVersion(), func(request string) {
		d.once.Do(func() { d.request = request })
		d.stop()
	})
}

func (d *dryRun) print(cmd *cobra.Command, proxy *app.App) error {
	return say(cmd, proxy.Mask(strings.TrimSuffix(d.request, "\n\n")))
}

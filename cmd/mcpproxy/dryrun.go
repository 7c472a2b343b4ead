package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
	"mcpproxy/upstream/pool"
)

// dryRun keeps the first request of a call, and ends the call there.
type dryRun struct {
	stop    context.CancelFunc
	once    sync.Once
	request string
	// exposesMCP means that an MCP upstream exposes things, which a dry run can't learn of.
	exposesMCP bool
}

func (d *dryRun) upstreams(specs []upstream.Spec) (*upstream.Set, error) {
	d.exposesMCP = slices.ContainsFunc(specs, func(s upstream.Spec) bool { return s.Config.Type == "mcp" && s.Config.Expose != nil })
	return pool.DryRun(specs, buildVersion(), func(request string) {
		d.once.Do(func() { d.request = request })
		d.stop()
	})
}

// note says why there is no request to show.
func (d *dryRun) note() string {
	const none = "dry run: the call made no upstream request"
	if d.exposesMCP {
		return none + "; tools that an MCP upstream exposes are unknown without contacting it"
	}
	return none
}

// authorization finds a credential that was put together for this call, which the proxy's masker does not know.
var authorization = regexp.MustCompile(`(?m)^(Authorization: (?:Basic|Bearer) ).*`)

func (d *dryRun) print(cmd *cobra.Command, proxy *app.App) error {
	return printLine(cmd, authorization.ReplaceAllString(proxy.Mask(strings.TrimSuffix(d.request, "\n\n")), "${1}"+mask.Stars))
}

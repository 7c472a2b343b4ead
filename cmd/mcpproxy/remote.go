package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/pool"
	"mcpproxy/upstream/signin"
)

// remote is the server that call --url names. It is called as the one upstream of a config that exposes all of it.
type remote struct {
	url     string
	headers []string
	timeout time.Duration
	signIns *callSignIns
	// session is the latest sign-in, or nil.
	session *signin.Session

	// These are nil without --url.
	pool    *pool.Pool
	service upstream.MCPService
	header  http.Header
}

func remoteFlags(cmd *cobra.Command) *remote {
	r := &remote{}
	cmd.Flags().StringVar(&r.url, "url", "", "call the MCP server at this `URL`, with no config")
	cmd.Flags().StringArrayVarP(&r.headers, "header", "H", nil, "with --url: send this header, as `'Name: value'`; repeat it for more")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 30*time.Second, "with --url: how long the server may take")
	return r
}

// replaceConfig puts the server in place of the config files, if --url was given.
func (r *remote) replaceConfig(ctx context.Context, cmd *cobra.Command, opts *app.Options) (err error) {
	given := cmd.Flags().Changed
	switch {
	case !given("url") && (given("header") || given("timeout")):
		return errors.New("--header and --timeout need --url")
	case !given("url"):
		return nil
	case given("config") || given("dry-run") || given("scopes"):
		return errors.New("--url calls a server with no config, so it can't go with -c, --dry-run or --scopes")
	}
	if opts.Source, err = r.source(); err != nil {
		return err
	}
	r.pool = pool.New(pool.Options{Version: opts.Version})
	opts.Upstreams = func(specs []upstream.Spec) (*upstream.Set, error) { return r.connect(ctx, specs) }
	return nil
}

// source hands over what was typed in variables, whose values are never evaluated.
func (r *remote) source() (app.Source, error) {
	source := app.Source{Environ: []string{"URL=" + r.url}}
	set := func(flag, value string, path ...string) {
		source.Flags = append(source.Flags, config.Override{Flag: flag, Path: path, Value: value})
	}
	set("--url", `{"server":{"type":"mcp","expose":"all"}}`, "upstreams")
	set("--url", "${{ env.URL }}", "upstreams", "server", "url")
	set("--timeout", r.timeout.String(), "upstreams", "server", "timeout")
	headers := r.headers
	if r.session != nil {
		headers = append(slices.Clip(headers), "Authorization: Bearer "+r.session.AccessToken)
	}
	for i, line := range headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return source, errors.New(`--header takes a name, a colon and a value, as in 'Authorization: Bearer TOKEN'`)
		}
		variable := fmt.Sprint("HEADER", i)
		source.Environ = append(source.Environ, variable+"="+strings.TrimSpace(value))
		set("--header", "${{ env."+variable+" }}", "upstreams", "server", "headers", name)
	}
	return source, nil
}

// connect waits for the server's catalogue. A proxy would start without one, but here the user needs to know why there is none.
func (r *remote) connect(ctx context.Context, specs []upstream.Spec) (*upstream.Set, error) {
	set, err := r.pool.Acquire(specs)
	if err != nil {
		return nil, err
	}
	set = set.Observed(r)
	r.service, r.header = set.MCP[specs[0].Name], specs[0].Header
	set.AwaitCatalogs(ctx)
	if r.service.Catalog() != nil {
		return set, nil
	}
	_, err = r.service.Call(ctx, &upstream.Call{Method: protocol.MethodListTools, Header: r.header})
	if r.signIns.need(false) != nil {
		return nil, errNeedsSignIn
	}
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		address, _ := url.Parse(r.url) // the load has checked it
		if health := set.Health(specs[0].Name); health.State == upstream.Down {
			err = fmt.Errorf("is unreachable: %s", strings.TrimPrefix(health.LastError, "is unreachable: "))
		} else if failure.Status == http.StatusUnauthorized && r.session == nil && r.header.Get("Authorization") != "" {
			err = fmt.Errorf("%w; it refuses that Authorization header, without which call signs in by itself", err)
		} else if failure.Status == http.StatusUnauthorized {
			err = fmt.Errorf("%w; give credentials with --header", err)
		}
		return nil, fmt.Errorf("the server at %s %w", address.Host, err)
	}
	return set, ctx.Err()
}

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"mcpproxy/config"
	"mcpproxy/upstream"
	"mcpproxy/upstream/signin"
)

// BeginHTTP implements upstream.Observer. The server gets only MCP requests.
func (*remote) BeginHTTP(context.Context, string, *upstream.HTTPRequest) func(*upstream.HTTPResponse, error) {
	return func(*upstream.HTTPResponse, error) {}
}

// BeginMCP implements upstream.Observer, to see the server ask for a sign-in. It gets none if the user gave credentials.
func (r *remote) BeginMCP(_ context.Context, _ string, call *upstream.Call) func(*upstream.Result, error) {
	return func(_ *upstream.Result, err error) {
		challenge := upstream.ChallengeIn(err)
		address, _ := url.Parse(r.url) // the load has checked it
		if challenge == nil || address.User != nil || r.session == nil && r.header.Get("Authorization") != "" {
			return
		}
		client, _ := signin.NewClient(signin.ClientOptions{DiscoveredFrom: r.url}) // only files can be wrong
		r.signIns.note(signin.Need{Upstream: address.Host, Repeatable: call.State == "", Flow: signin.Flow{
			Target: signin.Target{URL: r.url, Client: client}, Config: &config.SignIn{}, IsMCP: true, Challenge: challenge, Earlier: r.session,
		}})
	}
}

// explainSignIn adds the other way to be let in to the failure of a sign-in.
func (r *remote) explainSignIn(need *signin.Need, err error) error {
	if r.url == "" {
		return err
	}
	status := http.StatusUnauthorized
	if need.Flow.Challenge.InsufficientScope {
		status = http.StatusForbidden
	}
	return fmt.Errorf("the server at %s answered with HTTP status %d; give credentials with --header, since this failed: %w", need.Upstream, status, err)
}

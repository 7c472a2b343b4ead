package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/upstream"
)

// callDirectly calls a method that belongs to one hop, where a table would answer for the proxy. Lacking says which servers
// have no such method: those "before" the modern revision, or those "from" it on.
func (r *remote) callDirectly(ctx context.Context, cmd *cobra.Command, method, lacking string) error {
	result, err := r.service.Call(ctx, &upstream.Call{Method: method, Header: r.header})
	if err != nil {
		return fmt.Errorf("%s, which servers %s %s lack, failed: %w", method, lacking, protocol.Latest, err)
	}
	return printResult(cmd, method, routes.Result{Fields: result.Fields, Meta: result.Meta})
}

// notify sends a notification of any name, where a table would pass on none in the protocol's namespaces.
func (r *remote) notify(ctx context.Context, req *routes.Request) error {
	if err := r.service.Notify(ctx, &upstream.Call{Method: req.Method, Params: req.Params, Meta: protocol.EndToEnd(req.Meta), Header: r.header}); err != nil {
		return fmt.Errorf("sending %s: the server %w", req.Method, err)
	}
	return nil
}

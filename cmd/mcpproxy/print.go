package main

import (
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// printer shows a call's notifications.
type printer struct {
	mu  sync.Mutex
	cmd *cobra.Command
}

func (p *printer) Send(m *protocol.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cmd.PrintErrln(m.Method, string(m.Params.Without(protocol.MetaProgressToken).Raw()))
	return nil
}

func printResult(cmd *cobra.Command, req *routes.Request, result routes.Result) error {
	fields := protocol.JoinMeta(result.Fields, result.Meta)
	if err := printLine(cmd, protocol.Indented(fields.Raw())); err != nil {
		return err
	}
	if req.Method == protocol.MethodCallTool && fields.True("isError") {
		return errReported
	}
	return nil
}

func reportFailure(cmd *cobra.Command, table *routes.Table, name string, problem *protocol.Error) error {
	if problem == nil {
		return nil
	}
	cmd.PrintErrf("error %d: %s\n", problem.Code, problem.Message)
	if problem.Data != nil {
		cmd.PrintErrln(protocol.Indented(problem.Data))
	}
	var names []string
	for _, kind := range protocol.Kinds() {
		names = append(names, table.Names(kind)...)
	}
	if !slices.Contains(names, name) {
		for _, reason := range table.Unreached() {
			cmd.PrintErrln(reason)
		}
		if hint := node.DidYouMean(name, names); hint != "" {
			cmd.PrintErrln(hint)
		}
	}
	return errReported
}

// printLine prints a line on a command's standard output.
func printLine(cmd *cobra.Command, text any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

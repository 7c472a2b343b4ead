package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server"
	"mcpproxy/routes"
)

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Make one call, to a config or to any MCP server",
		Long: "Calls the method, tool, prompt or resource URI of that NAME. JSON is its params; - reads them from standard input.\n" +
			"The result goes to standard output, and notifications and questions to standard error. An error exits with 1.",
		Example: `  mcpproxy call acme/search '{"query": "mcp"}'` + "\n  mcpproxy call --url http://127.0.0.1:8080/mcp tools/list",
		Args:    cobra.RangeArgs(1, 2),
	}
	source := configFlag(cmd)
	mockFlag(cmd, source)
	seed := seedFlag(cmd)
	scopes := cmd.Flags().StringSlice("scopes", nil, "the caller's scopes")
	prompt := cmd.Flags().Bool("prompt", false, "NAME is a prompt, though a tool has that name too")
	dry := cmd.Flags().Bool("dry-run", false, "print the first upstream request, with secrets masked, and send nothing")
	notify := cmd.Flags().Bool("notify", false, "send NAME as a notification, though no config declares it")
	remote := remoteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params, err := readParams(cmd, args[1:])
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		opts := app.Options{Source: *source, Local: true, Untested: true, Quiet: true, Seed: seed(), Version: buildVersion(), Log: os.Stderr}
		preview := &dryRun{stop: stop}
		if *dry {
			opts.Upstreams, opts.Unshared = preview.upstreams, true
		}
		if err := remote.replaceConfig(ctx, cmd, &opts); err != nil {
			return err
		}
		defer remote.close()
		proxy, err := app.Start(ctx, opts)
		if err != nil {
			return err
		}
		defer proxy.Close()
		table := proxy.Table()
		defer table.Release()

		kind := table.Find(args[0])
		if *prompt {
			kind = protocol.Prompt
		} else if *notify {
			kind = protocol.Notification
		}
		req := table.Request(kind, args[0], params)
		req.Caller.Scopes, req.Peer = *scopes, &printer{cmd: cmd}
		switch {
		case remote.service == nil:
		case kind == protocol.Notification:
			return remote.notify(ctx, req)
		case req.Method == protocol.MethodDiscover:
			return remote.callDirectly(ctx, cmd, req.Method, "before")
		case args[0] == protocol.MethodPing && kind == protocol.Tool && !slices.Contains(table.Names(kind), args[0]):
			return remote.callDirectly(ctx, cmd, args[0], "from")
		}
		if req.Method == protocol.MethodDiscover {
			return printResult(cmd, req, server.Discover(&table.Identity))
		}
		var result routes.Result
		var problem *protocol.Error
		user := &terminal{cmd: cmd, lines: bufio.NewScanner(cmd.InOrStdin())}
		if kind == protocol.Notification {
			problem = table.Notify(ctx, req)
		} else {
			result, problem = table.Converse(ctx, req, user.ask)
		}
		if preview.request != "" {
			return preview.print(cmd, proxy)
		}
		if *dry {
			cmd.PrintErrln(preview.note())
		}
		if problem != nil || kind == protocol.Notification {
			return reportFailure(cmd, table.Table, args[0], problem)
		}
		return printResult(cmd, req, result)
	}
	return cmd
}

// readParams checks what was typed by the same rules as what a client sends.
func readParams(cmd *cobra.Command, args []string) (protocol.Object, error) {
	if len(args) == 0 {
		return nil, nil
	}
	text := protocol.Raw(args[0])
	if args[0] == "-" {
		var err error
		if text, err = io.ReadAll(cmd.InOrStdin()); err != nil {
			return nil, err
		}
	}
	err := text.Format()
	if err == nil {
		var params protocol.Object
		if params, err = protocol.ParseObject(text); err == nil {
			return params, nil
		}
	}
	return nil, fmt.Errorf(`params must be a JSON object, such as '{"query": "mcp"}': %s`, strings.TrimPrefix(err.Error(), "jsontext: "))
}

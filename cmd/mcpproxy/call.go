package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"mcpproxy/config/node"
	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server"
	"mcpproxy/routes"
	"mcpproxy/upstream"
	"mcpproxy/upstream/pool"
)

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Make one call, to a config or to any MCP server",
		Long: "Calls the method, tool, prompt or resource URI of that NAME. JSON is its params; - reads them from standard input.\n" +
			"The result goes to standard output, and notifications and questions to standard error. An error exits with 1.\n" +
			"A task is followed to its end, and Ctrl-C cancels it.",
		Example: `  mcpproxy call acme/search '{"query": "mcp"}'` + "\n  mcpproxy call --url http://127.0.0.1:8080/mcp tools/list",
		Args:    cobra.RangeArgs(1, 2),
	}
	source := configFlag(cmd)
	mockFlag(cmd, source)
	seed := seedFlag(cmd)
	scopes := cmd.Flags().StringSlice("scopes", nil, "the caller's scopes")
	callerID := cmd.Flags().String("caller", "", "the caller's `ID`, whose sign-ins and state are used")
	prompt := cmd.Flags().Bool("prompt", false, "NAME is a prompt, though a tool has that name too")
	dry := cmd.Flags().Bool("dry-run", false, "print the first upstream request, with secrets masked, and send nothing")
	notify := cmd.Flags().Bool("notify", false, "send NAME as a notification, though no config declares it")
	trigger := cmd.Flags().Bool("trigger", false, "NAME is a webhook or a timer, to run once by hand")
	remote := remoteFlags(cmd)
	for _, other := range []string{"prompt", "notify", "scopes", "caller", "url"} {
		cmd.MarkFlagsMutuallyExclusive("trigger", other)
	}
	cmd.MarkFlagsMutuallyExclusive("caller", "url")
	signIns := &callSignIns{}
	remote.signIns = signIns
	user := &terminal{cmd: cmd, lines: bufio.NewScanner(cmd.InOrStdin())}
	attempt := func(ctx context.Context, stop context.CancelFunc, args []string, params protocol.Object) error {
		opts := app.Options{Source: *source, Local: true, SkipTests: true, Quiet: true, Seed: seed(), Version: buildVersion(), Log: os.Stderr}
		preview := &dryRun{stop: stop}
		if *dry {
			opts.Upstreams, opts.MemoryStore = preview.upstreams, true
		} else {
			opts.SignIns = &signIns.process
		}
		if err := remote.replaceConfig(ctx, cmd, &opts); err != nil {
			return err
		}
		if remote.pool != nil {
			defer remote.pool.Close()
		}
		proxy, err := app.Start(ctx, opts)
		if err != nil {
			return err
		}
		defer proxy.Close()
		preview.stop = func() {
			proxy.LogOnlyErrors() // a task, and on_cancel, still see their requests fail
			stop()
		}
		awaitRoute(ctx, proxy, args[0])
		lease := proxy.Table()
		defer lease.Release()
		table, caller := lease.Table, routes.Caller{ID: *callerID, Scopes: *scopes}
		if !*dry && !*trigger && mayBeUnlisted(table, args[0]) { // an upstream with per_caller has no shared lists
			own := table.Request(table.GuessKind(args[0]), args[0], params)
			own.Caller = caller
			table = table.For(ctx, own)
		}

		kind := table.GuessKind(args[0])
		switch {
		case *prompt:
			kind = protocol.Prompt
		case *notify:
			kind = protocol.Notification
		case *trigger:
			kind = protocol.Trigger
		}
		// What no route answers may be in a catalogue that could not be read.
		if signIns.need(kind != protocol.Trigger && table.Lookup(kind, args[0]) == nil) != nil {
			return errNeedsSignIn
		}
		req := table.Request(kind, args[0], params)
		req.Caller, req.Peer = caller, user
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
			return printResult(cmd, req.Method, server.Discover(&table.Identity))
		}
		var result routes.Result
		var problem *protocol.Error
		switch kind {
		case protocol.Notification:
			problem = table.Notify(ctx, req)
		case protocol.Trigger:
			result, problem = table.RunTrigger(ctx, args[0], req)
		default:
			route := table.Lookup(kind, args[0])
			result, problem = user.converse(ctx, table, req, !*dry && route != nil && route.Info().Task != nil)
		}
		if signIns.need(false) != nil {
			return errNeedsSignIn
		}
		if preview.request != "" {
			request := proxy.Mask(strings.TrimSuffix(preview.request, "\n\n"))
			return printLine(cmd, authorization.ReplaceAllString(request, "${1}"+mask.Stars))
		}
		if preview.exposesMCP {
			cmd.PrintErrln(noRequest + "; tools that an MCP upstream exposes are unknown without contacting it")
		} else if *dry {
			cmd.PrintErrln(noRequest)
		}
		if problem != nil && !*trigger && problem.Code == protocol.CodeInvalidParams && table.FindTrigger(args[0]) != nil {
			defer cmd.PrintErrln("there is a trigger of that name; run it with --trigger")
		}
		if problem != nil {
			return reportFailure(cmd, table, args[0], problem)
		}
		if kind == protocol.Notification {
			return nil
		}
		return printResult(cmd, req.Method, result)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params, err := readParams(cmd, args[1:])
		if err != nil {
			return err
		}
		return signIns.run(cmd, remote, func(ctx context.Context, stop context.CancelFunc) error { return attempt(ctx, stop, args, params) })
	}
	return cmd
}

// awaitRoute waits for the lists of slow upstreams, if the name may be in one.
func awaitRoute(ctx context.Context, proxy *app.App, name string) {
	table := proxy.Table()
	defer table.Release()
	if mayBeUnlisted(table.Table, name) {
		proxy.AwaitCatalogs(ctx)
	}
}

// mayBeUnlisted reports whether a name has no route, and may be in lists that an upstream has not given.
func mayBeUnlisted(table *routes.Table, name string) bool {
	return len(table.Unreached()) > 0 && table.Lookup(table.GuessKind(name), name) == nil && table.FindTrigger(name) == nil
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
	formatErr := text.Format()
	params, parseErr := protocol.ParseObject(text)
	if err := cmp.Or(formatErr, parseErr); err != nil {
		return nil, fmt.Errorf(`params must be a JSON object, such as '{"query": "mcp"}': %s`, strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return params, nil
}

func printResult(cmd *cobra.Command, method string, result routes.Result) error {
	fields := protocol.JoinMeta(result.Fields, result.Meta)
	if err := printLine(cmd, protocol.Indented(fields.Raw())); err != nil {
		return err
	}
	if method == protocol.MethodCallTool && fields.True("isError") {
		return errReported
	}
	return nil
}

func reportFailure(cmd *cobra.Command, table *routes.Table, name string, problem *protocol.Error) error {
	cmd.PrintErrf("error %d: %s\n", problem.Code, problem.Message)
	if problem.Data != nil {
		cmd.PrintErrln(protocol.Indented(problem.Data))
	}
	var names []string
	for _, kind := range append(protocol.Kinds(), protocol.Trigger) {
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

const noRequest = "dry run: the call made no upstream request"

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

// authorization finds a credential that was put together for this call, which the proxy's masker does not know.
var authorization = regexp.MustCompile(`(?m)^(Authorization: (?:Basic|Bearer) ).*`)

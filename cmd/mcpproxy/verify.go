package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/verify"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify RECORDING",
		Short: "Check that a recording still fits the live service",
		Long: "Makes the recorded calls again, and compares the lists and the shapes of the answers.\n" +
			"Only what is marked read-only is called, unless --writes is given.\n" +
			"Exits with 1 if anything has drifted, and with 2 if it could not check.",
		Example: "  mcpproxy verify recording.yaml -c live.yaml\n  mcpproxy verify recording.yaml --url https://wiki.example.com/mcp",
	}
	v := &verification{cmd: cmd, source: configFlag(cmd), remote: remoteFlags(cmd)}
	v.remote.signIns = &v.signIns
	flags := cmd.Flags()
	flags.BoolVar(&v.opts.Writes, "writes", false, "also make the calls that are not marked read-only")
	flags.StringArrayVar(&v.opts.Ignore, "ignore", nil, "leave out the findings that match this `PATTERN`: a route's name, a path, or NAME:PATH; repeat it for more")
	flags.BoolVarP(&v.verbose, "verbose", "v", false, "also print notes, and each call that was skipped")
	flags.StringVar(&v.opts.Caller.ID, "caller", "", "the caller's `ID`, whose sign-ins and state are used")
	flags.StringSliceVar(&v.opts.Caller.Scopes, "scopes", nil, "the caller's scopes")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return exitTwoError{cmd.Root().FlagErrorFunc()(cmd, err)} })
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		switch err := v.check(args); {
		case err != nil:
			return exitTwoError{err}
		case v.report.Count(verify.Drift) > 0:
			return errReported
		case v.report.Incomplete():
			return exitTwoError{errReported}
		}
		return nil
	}
	return cmd
}

// verification is one run of the verify command.
type verification struct {
	cmd     *cobra.Command
	source  *app.Source
	remote  *remote
	signIns callSignIns
	opts    verify.Options
	verbose bool
	// report is nil until an attempt has reached its end.
	report *verify.Report
}

func (v *verification) check(args []string) error {
	if len(args) != 1 {
		return errors.New("verify needs one recording, as in mcpproxy verify recording.yaml -c live.yaml")
	}
	if given := v.cmd.Flags().Changed; given("url") && given("caller") {
		return errors.New("--url calls a server with no config, so it can't go with --caller")
	}
	recording := app.Load(app.Source{Files: args, Environ: os.Environ(), StandIns: true})
	if err := recording.Err(); err != nil {
		return err
	}
	run, err := verify.New(recording.Plan, v.opts)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return v.signIns.run(v.cmd, v.remote, func(ctx context.Context, _ context.CancelFunc) error { return v.attempt(ctx, run) })
}

// attempt goes as far as it can without another sign-in, and prints the report if that is the end.
func (v *verification) attempt(ctx context.Context, run *verify.Run) error {
	opts := app.Options{Source: *v.source, Local: true, SkipTests: true, Quiet: true, SignIns: &v.signIns.process, Version: buildVersion(), Log: os.Stderr}
	if err := v.remote.replaceConfig(ctx, v.cmd, &opts); err != nil {
		return err
	}
	if v.remote.pool != nil {
		defer v.remote.pool.Close()
	}
	proxy, err := app.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer proxy.Close()
	proxy.AwaitCatalogs(ctx)
	table := proxy.Table()
	defer table.Release()
	if v.report, err = run.Against(ctx, table.Table); err != nil {
		if v.signIns.need(true) != nil {
			return errNeedsSignIn
		}
		return err
	}
	for _, finding := range v.report.Findings {
		if v.verbose || finding.Level <= verify.Unchecked {
			if err := printLine(v.cmd, proxy.Mask(finding.String())); err != nil {
				return err
			}
		}
	}
	v.cmd.PrintErrln(v.report.Summary())
	return nil
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/contract"
)

func describeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe",
		Short:   "Print what a config promises to clients, as Markdown or OpenRPC",
		Example: "  mcpproxy describe > API.md\n  mcpproxy describe --format openrpc > openrpc.json",
		Args:    noArgs,
	}
	source := configFlag(cmd)
	format := cmd.Flags().String("format", "markdown", "markdown or openrpc")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		write := (*contract.Contract).Markdown
		if *format == "openrpc" {
			write = (*contract.Contract).OpenRPC
		} else if *format != "markdown" {
			return fmt.Errorf("unknown format %q; use markdown or openrpc", *format)
		}
		c, err := loadContract(cmd, *source)
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), write(c))
		}
		return err
	}
	return cmd
}

// loadContract needs none of a config's secrets and variables.
func loadContract(cmd *cobra.Command, source app.Source) (*contract.Contract, error) {
	source.StandIns = true
	loaded, err := load(cmd, source)
	if err != nil {
		return nil, err
	}
	return contract.Of(loaded.Plan), nil
}

// exitTwoError makes the exit status 2, for a command that uses 1 to report a finding.
type exitTwoError struct{ error }

func (e exitTwoError) Unwrap() error { return e.error }

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "List what changes for clients between two configs",
		Long:  "List what changes for clients between two configs.\nExits with 1 if a change is breaking, and with 2 if they can't be compared.",
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return exitTwoError{cmd.Root().FlagErrorFunc()(cmd, err)} })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 2 {
			return exitTwoError{errors.New("diff needs two config files, as in mcpproxy diff old.yaml new.yaml")}
		}
		before, errBefore := loadContract(cmd, app.Source{Files: args[:1], Environ: os.Environ()})
		after, errAfter := loadContract(cmd, app.Source{Files: args[1:], Environ: os.Environ()})
		if err := errors.Join(errBefore, errAfter); err != nil {
			return exitTwoError{err}
		}
		changes := contract.Diff(before, after)
		if err := printLine(cmd, changes.Report()); err != nil {
			return exitTwoError{err}
		}
		if changes.Breaks() {
			return errReported
		}
		return nil
	}
	return cmd
}

package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/contract"
)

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

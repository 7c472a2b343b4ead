package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/contract"
)

// troubleError makes the exit status 2, for a command whose 1 is an answer.
type troubleError struct{ error }

func (e troubleError) Unwrap() error { return e.error }

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "List what changes for clients between two configs",
		Long:  "List what changes for clients between two configs.\nExits with 1 if a change is breaking, and with 2 if they can't be compared.",
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return troubleError{cmd.Root().FlagErrorFunc()(cmd, err)} })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 2 {
			return troubleError{errors.New("diff needs two config files, as in mcpproxy diff old.yaml new.yaml")}
		}
		before, errBefore := loadContract(cmd, app.Source{Files: args[:1], Environ: os.Environ()})
		after, errAfter := loadContract(cmd, app.Source{Files: args[1:], Environ: os.Environ()})
		if err := errors.Join(errBefore, errAfter); err != nil {
			return troubleError{err}
		}
		changes := contract.Diff(before, after)
		if err := say(cmd, changes.Report()); err != nil {
			return troubleError{err}
		}
		if changes.Breaks() {
			return errReported
		}
		return nil
	}
	return cmd
}

package main

import (
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Load a config without serving it, run its tests, and report every problem",
		Args:  noArgs,
	}
	source := configFlag(cmd)
	mockFlag(cmd, source)
	noAuth := noAuthFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		loaded, err := load(cmd, *source)
		if err == nil {
			loaded.Test(cmd.Context())
			loaded.CheckPorts()
			err = loaded.Err()
		}
		if err == nil && !*noAuth {
			loaded.CheckExposure(loaded.Plan.Config.Server.Listen)
			err = loaded.Err()
		}
		if err != nil {
			return err
		}
		return printLine(cmd, strings.Join(source.Files, ", ")+": ok")
	}
	return cmd
}

// load reads a config for a command that does not serve it, and prints any warnings.
func load(cmd *cobra.Command, source app.Source) (*app.Loaded, error) {
	loaded := app.Load(source)
	if err := loaded.Err(); err != nil {
		return nil, err
	}
	if warnings := loaded.Report(); warnings != "" {
		cmd.PrintErrln(warnings)
	}
	return loaded, nil
}

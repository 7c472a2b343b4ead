package main

import (
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/internal/app"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Load a config without serving it, and report every problem",
		Args:  noArgs,
	}
	source := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := load(cmd, *source); err != nil {
			return err
		}
		return say(cmd, strings.Join(source.Files, ", ")+": ok")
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

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of config files, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return say(cmd, strings.TrimSpace(string(config.JSONSchema())))
		},
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return say(cmd, "mcpproxy "+buildVersion()) },
	}
}

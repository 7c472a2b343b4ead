package main

import (
	"fmt"
	"io"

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

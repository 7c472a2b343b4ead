package main

import (
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/routes"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of config files, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printLine(cmd, strings.TrimSpace(string(config.JSONSchema(routes.Language().Steps))))
		},
	}
}

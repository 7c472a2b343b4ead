package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers/mcpservers"
	"mcpproxy/internal/importers/openapi"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import", Short: "Print a config made from another format", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(importOpenAPICommand(), importServersCommand())
	return cmd
}

func importOpenAPICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "openapi FILE",
		Short:   "Print a config with a tool for each operation of a Swagger 2.0 or OpenAPI 3 document",
		Example: "  mcpproxy import openapi shop.yaml > mcpproxy.yaml",
		Args:    cobra.ExactArgs(1),
	}
	address := cmd.Flags().String("url", "", "the service's `URL`, in place of the document's server")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sources := &node.Sources{}
		text, problems := openapi.Import(args[0], *address, sources)
		return printImport(cmd, text, problems, sources)
	}
	return cmd
}

func importServersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp-servers FILE",
		Short:   "Print a config with an upstream for each server in a desktop client's JSON",
		Long:    "Reads \"mcpServers\", or the \"servers\" of VS Code. Credentials become secrets to fill in, and are not printed.",
		Example: "  mcpproxy import mcp-servers .vscode/mcp.json > mcpproxy.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, problems := mcpservers.Import(args[0])
			return printImport(cmd, text, problems, &node.Sources{}) // no line of the file is shown, since it may hold a credential
		},
	}
}

func printImport(cmd *cobra.Command, text []byte, problems node.Problems, sources *node.Sources) error {
	if _, err := fmt.Fprint(cmd.ErrOrStderr(), problems.Render(sources)); err != nil || problems.HasErrors() {
		return errReported
	}
	_, err := cmd.OutOrStdout().Write(text)
	return err
}

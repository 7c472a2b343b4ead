package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers/mcpservers"
	"mcpproxy/internal/importers/openapi"
	"mcpproxy/internal/importers/postman"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import", Short: "Print a config made from another format", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(importOpenAPICommand(), importPostmanCommand(), importServersCommand())
	return cmd
}

func importOpenAPICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "openapi FILE",
		Short:   "Print a config with a tool for each operation of a Swagger 2.0 or OpenAPI 3 document",
		Example: "  mcpproxy import openapi shop.yaml > mcpproxy.yaml\n  mcpproxy import openapi shop.yaml --reference --only 'tag:orders' > mcpproxy.yaml",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), refuseURL),
	}
	address, only := importFlags(cmd)
	reference := cmd.Flags().Bool("reference", false, "print a short config that points at the document, in place of a tool for each operation")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		convert, sources := openapi.Import, &node.Sources{}
		if *reference {
			convert = openapi.Reference
		}
		text, problems := convert(args[0], *address, sources, *only...)
		return printImport(cmd, text, problems, sources)
	}
	return cmd
}

func importPostmanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "postman FILE",
		Short:   "Print a config with a tool for each request of a Postman v2.1 collection",
		Long:    "Scripts are never run. Credentials become secrets to fill in, and are not printed. What is left out is named on standard error.",
		Example: "  mcpproxy import postman shop.postman_collection.json --only 'tag:Orders' > mcpproxy.yaml",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), refuseURL),
	}
	address, only := importFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, problems := postman.Import(args[0], *address, *only...)
		return printImport(cmd, text, problems, &node.Sources{}) // no line of the file is shown, since it may hold a credential
	}
	return cmd
}

// refuseURL does not quote the URL, which may hold a credential.
func refuseURL(_ *cobra.Command, args []string) error {
	if name := strings.ToLower(args[0]); strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://") {
		return errors.New("import reads a file, not a URL: download the document first, for example with curl -o FILE URL")
	}
	return nil
}

// importFlags adds --url and --only.
func importFlags(cmd *cobra.Command) (address *string, only *[]string) {
	return cmd.Flags().String("url", "", "the service's `URL`, in place of the one in the file"),
		cmd.Flags().StringArray("only", nil, "take only what matches this `PATTERN`: a name, tag:NAME or http:METHOD; may be repeated")
}

func importServersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp-servers FILE",
		Short:   "Print a config with an upstream for each server in a desktop client's JSON",
		Long:    "Reads \"mcpServers\", or the \"servers\" of VS Code. Credentials become secrets to fill in, and are not printed.",
		Example: "  mcpproxy import mcp-servers .vscode/mcp.json > mcpproxy.yaml",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), refuseURL),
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

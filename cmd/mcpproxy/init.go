package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/routes"
)

//go:embed starter.yaml
var starter string

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter config",
		Args:  cobra.MaximumNArgs(1),
	}
	path := cmd.Flags().StringP("config", "c", app.DefaultConfig, "the `FILE` to write")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			*path = args[0]
		}
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and was left as it is; name another file, as in mcpproxy init FILE", *path)
		}
		if err != nil {
			return err
		}
		_, err = file.WriteString(starter)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		return printLine(cmd, fmt.Sprintf("Wrote %s. Serve it with: mcpproxy serve -c %[1]s", *path))
	}
	return cmd
}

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

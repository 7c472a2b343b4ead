// Mcpproxy serves MCP extensions, tools and proxies that are declared in a config file.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
)

// version is set by the linker for a release.
var version string

// errReported means that a command failed and has said why.
var errReported = errors.New("failed")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	if errors.As(err, &app.ConfigError{}) {
		fmt.Fprintln(os.Stderr, err)
	} else if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "mcpproxy:", err)
	}
	if errors.As(err, &troubleError{}) {
		os.Exit(2)
	}
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "mcpproxy",
		Short:         "A declarative proxy server for the Model Context Protocol",
		Example:       "  mcpproxy init && mcpproxy serve",
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(serveCommand(), checkCommand(), testCommand(), callCommand(), importCommand(), initCommand(), schemaCommand(), versionCommand())
	root.AddCommand(describeCommand(), diffCommand())
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	if version == "" {
		return "dev"
	}
	return version
}

const defaultConfig = "mcpproxy.yaml"

// configFlag adds -c, and gives the source that it will describe.
func configFlag(cmd *cobra.Command) *app.Source {
	source := &app.Source{Environ: os.Environ()}
	cmd.Flags().StringArrayVarP(&source.Files, "config", "c", []string{defaultConfig}, "config `FILE`; repeat it for layers, of which the last wins")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml", "json") // the flag was just added
	return source
}

func noAuthFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("no-auth", false, "allow listening beyond loopback with no auth key")
}

// noArgs refuses arguments, and points to -c since a file name is the likely one.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.Flags().Changed("mock") {
		return fmt.Errorf("unexpected argument %q; a pattern is given as --mock=PATTERN", args[0])
	}
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; a config file is given as %s -c FILE", args[0], cmd.CommandPath())
	}
	return nil
}

// say prints a line on a command's standard output.
func say(cmd *cobra.Command, text any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

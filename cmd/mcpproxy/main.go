// Mcpproxy serves MCP extensions, tools and proxies that are declared in a config file.
package main

import (
	"cmp"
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

// errReported means that a command failed and has said why.
var errReported = errors.New("failed")

func main() {
	err := rootCommand().ExecuteContext(untilSignal())
	if err == nil {
		return
	}
	if errors.As(err, &app.ConfigError{}) {
		fmt.Fprintln(os.Stderr, err)
	} else if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "mcpproxy:", err)
	}
	if errors.As(err, &exitTwoError{}) {
		os.Exit(2)
	}
	os.Exit(1)
}

// untilSignal gives a context that ends at SIGINT or SIGTERM. A second signal ends the process at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		var cause error
		if <-signals == syscall.SIGTERM {
			cause = app.ErrTerminated
		}
		signal.Stop(signals)
		cancel(cause)
	}()
	return ctx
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
	root.AddCommand(listCommand(), describeCommand(), diffCommand(), verifyCommand(), packsCommand(), loginCommand(), logoutCommand())
	return root
}

// version is set by the linker for a release.
var version string

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return printLine(cmd, "mcpproxy "+buildVersion()) },
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(version, "dev")
}

func printLine(cmd *cobra.Command, text any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

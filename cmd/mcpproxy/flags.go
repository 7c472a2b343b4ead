package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mcpproxy/internal/app"
	"mcpproxy/routes/engine"
)

// mockFlag adds --mock, which sets the source's Mocks.
func mockFlag(cmd *cobra.Command, source *app.Source) {
	cmd.Flags().StringSliceVar((*[]string)(&source.Mocks), "mock", nil, "use mocks in place of upstreams; with --mock=`PATTERN`, only for the routes that match")
	flag := cmd.Flags().Lookup("mock")
	flag.NoOptDefVal, flag.Value = "*", mockPatterns{flag.Value}
}

// mockPatterns refuses an empty list, which an unset shell variable gives, and which would serve every route live.
type mockPatterns struct{ pflag.Value }

func (p mockPatterns) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("give a pattern, or write --mock alone to mock every route")
	}
	return p.Value.Set(text)
}

// String is empty so that the help shows no default.
func (mockPatterns) String() string { return "" }

// seedFlag adds --seed, and gives the function that reads it: nil if it was not given.
func seedFlag(cmd *cobra.Command) func() *engine.Seed {
	value := cmd.Flags().Int64("seed", 0, "make faults, fake, uuid and example give the same in every run with this `N`")
	return func() *engine.Seed {
		if !cmd.Flags().Changed("seed") {
			return nil
		}
		return &engine.Seed{Value: uint64(*value)}
	}
}

// configFlag adds -c, and gives the source that it will describe.
func configFlag(cmd *cobra.Command) *app.Source {
	source := &app.Source{Environ: os.Environ()}
	cmd.Flags().StringArrayVarP(&source.Files, "config", "c", []string{app.DefaultConfig}, "config `FILE`; repeat it for layers, of which the last wins")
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

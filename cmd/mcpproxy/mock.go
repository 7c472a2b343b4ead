package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/routes"
)

// mockFlag adds --mock, which sets the source's Mocks.
func mockFlag(cmd *cobra.Command, source *app.Source) {
	cmd.Flags().StringSliceVar((*[]string)(&source.Mocks), "mock", nil, "use mocks in place of upstreams; with --mock=`PATTERN`, only for the routes that match")
	flag := cmd.Flags().Lookup("mock")
	flag.NoOptDefVal, flag.Value = "*", patterns{flag.Value}
}

type flagValue interface {
	Set(string) error
	String() string
	Type() string
}

// patterns refuses an empty list, which an unset shell variable gives, and which would serve every route live.
type patterns struct{ flagValue }

func (p patterns) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("give a pattern, or write --mock alone to mock every route")
	}
	return p.flagValue.Set(text)
}

// String is empty so that the help shows no default.
func (patterns) String() string { return "" }

// seedFlag adds --seed, and gives the function that reads it: nil if it was not given.
func seedFlag(cmd *cobra.Command) func() *routes.Seed {
	value := cmd.Flags().Int64("seed", 0, "make faults, fake, uuid and example give the same in every run with this `N`")
	return func() *routes.Seed {
		if !cmd.Flags().Changed("seed") {
			return nil
		}
		return &routes.Seed{Value: uint64(*value)}
	}
}

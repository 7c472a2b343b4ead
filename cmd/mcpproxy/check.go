package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/internal/configtest"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Load a config without serving it, run its tests, and report every problem",
		Args:  noArgs,
	}
	source := configFlag(cmd)
	mockFlag(cmd, source)
	noAuth := noAuthFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		loaded, err := load(cmd, *source)
		if err != nil {
			return err
		}
		loaded.Test(cmd.Context())
		loaded.CheckPorts()
		if loaded.Plan != nil && !*noAuth {
			loaded.CheckExposure(loaded.Plan.Config.Server.Listen)
		}
		if err := loaded.Err(); err != nil {
			return err
		}
		cmd.PrintErr(loaded.Plan.Unconfirmed.Render(loaded.Sources))
		return printLine(cmd, strings.Join(source.Files, ", ")+": ok")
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

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test",
		Short: "Run a config's tests, and list the routes that none reaches",
		Args:  noArgs,
	}
	source := configFlag(cmd)
	junit := cmd.Flags().String("junit", "", "also write a JUnit XML report to `FILE`")
	pattern := cmd.Flags().String("run", "", "run only the tests whose names match the regular expression `PATTERN`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		only, err := regexp.Compile(*pattern)
		if err != nil {
			return fmt.Errorf("--run: %w", err)
		}
		source.Unused = config.AllParts
		loaded, err := load(cmd, *source)
		if err != nil {
			return err
		}
		outcomes := loaded.Tests.Run(cmd.Context(), configtest.Options{Only: only})
		if len(outcomes) == 0 && *pattern != "" {
			return fmt.Errorf("no test's name matches --run %q", *pattern)
		}
		text, passed := testReport(loaded, outcomes)
		if err := printLine(cmd, text); err != nil {
			return err
		}
		if *junit != "" {
			report, err := configtest.JUnit(strings.Join(source.Files, ", "), outcomes, loaded.Sources)
			if err == nil {
				err = os.WriteFile(*junit, report, 0o644)
			}
			if err != nil {
				return fmt.Errorf("--junit: %w", err)
			}
		}
		if !passed {
			return errReported
		}
		return nil
	}
	return cmd
}

func testReport(loaded *app.Loaded, outcomes []configtest.Outcome) (text string, passed bool) {
	var out strings.Builder
	failed := 0
	for _, outcome := range outcomes {
		if len(outcome.Failures) > 0 {
			failed++
			out.WriteString(outcome.Failures.Render(loaded.Sources) + "\n")
		}
	}
	for _, route := range loaded.Tests.Unreached() {
		fmt.Fprintf(&out, "no test reaches %s %s\n", route.Kind, route.Name)
	}
	fmt.Fprintf(&out, "%d passed, %d failed", len(outcomes)-failed, failed)
	return out.String(), failed == 0
}

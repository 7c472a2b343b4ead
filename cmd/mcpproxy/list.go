package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/taskinfo"
)

// listedRoute is one line of the list command.
type listedRoute struct {
	Kind   protocol.Kind `json:"kind"`
	Name   string        `json:"name"`
	Source string        `json:"source"`
	// Rules has where each rule that reaches it is written.
	Rules []string `json:"rules"`
	// Bytes is the size of its entry in the protocol's list, or zero if it is in none.
	Bytes int `json:"bytes"`
	// Search means that search_tools finds it, in place of its being listed.
	Search bool `json:"search,omitzero"`
	// Task is nil unless it runs as one.
	Task *taskinfo.Settings `json:"task,omitzero"`
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List each served route, with its source, its rules and the size of its list entry",
		Long:  "List each served route, with its source, its rules and the size of its list entry.\nIt asks MCP upstreams what they offer.",
		Args:  noArgs,
	}
	source := configFlag(cmd)
	mockFlag(cmd, source)
	format := cmd.Flags().String("format", "text", "text or json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *format != "text" && *format != "json" {
			return fmt.Errorf("unknown format %q; use text or json", *format)
		}
		proxy, err := app.Start(cmd.Context(), app.Options{
			LiveFaults: true, // it makes no call, and is to show every rule
			Source:     *source, Local: true, SkipTests: true, MemoryStore: true, Quiet: true, Version: buildVersion(), Log: os.Stderr,
		})
		if err != nil {
			return err
		}
		defer proxy.Close()
		table := proxy.Table()
		defer table.Release()
		listed := []listedRoute{}
		for _, route := range slices.Concat(table.Served(), table.Others()) {
			listed = append(listed, listedRoute{route.Kind, proxy.Mask(route.Name), route.Source(), append([]string{}, route.Rules...), route.EntryBytes, route.Searchable, taskinfo.SettingsOf(route.Task)})
		}
		for _, reason := range table.Unreached() {
			cmd.PrintErrln(reason)
		}
		if *format == "json" {
			text, _ := json.MarshalIndent(listed, "", "  ") // it has only text and numbers
			return printLine(cmd, string(text))
		}
		return printRoutes(cmd.OutOrStdout(), listed)
	}
	return cmd
}

func printRoutes(out io.Writer, listed []listedRoute) error {
	text, total := "KIND\tNAME\tSOURCE\tBYTES\tRULES", 0
	hasTasks := slices.ContainsFunc(listed, func(route listedRoute) bool { return route.Task != nil })
	if hasTasks {
		text += "\tTASK"
	}
	var rows strings.Builder
	for _, route := range listed {
		size := "-"
		if route.Bytes > 0 {
			size = strconv.Itoa(route.Bytes)
		} else if route.Search {
			size = "search"
		}
		name := route.Name
		if strings.ContainsFunc(name, unicode.IsControl) { // an upstream chose it
			name = strconv.Quote(name)
		}
		task := ""
		if route.Task != nil {
			task = "\t" + route.Task.String()
		} else if hasTasks {
			task = "\t-"
		}
		fmt.Fprintf(&rows, "%s\t%s\t%s\t%s\t%s%s\n", route.Kind, name, route.Source, size, cmp.Or(strings.Join(route.Rules, ", "), "-"), task)
		total += route.Bytes
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintf(w, "%s\n%s\nroutes: %d, with %d bytes of list entries\n", text, &rows, len(listed), total)
	return cmp.Or(err, w.Flush())
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"mcpproxy/config/node"
	"mcpproxy/config/packs"
)

func packsCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "packs [NAME]",
		Short:     "List the built-in packs, or print one",
		Example:   "  mcpproxy packs\n  mcpproxy packs skills > packs/my-skills.yaml",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: packs.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return printPacks(cmd.OutOrStdout())
			}
			text, ok := packs.Text(args[0])
			if !ok {
				return fmt.Errorf("unknown pack %q; the built-in ones are %s", args[0], strings.Join(packs.Names(), ", "))
			}
			_, err := cmd.OutOrStdout().Write(text)
			return err
		},
	}
}

func printPacks(out io.Writer) error {
	rows := "NAME\tWITH\tSERVES\n"
	for _, name := range packs.Names() {
		text, _ := packs.Text(name)
		root, _ := node.Parse(name, text) // its tests have loaded it
		var params []string
		for _, f := range root.Get("pack").Get("params").Fields {
			params = append(params, f.Key)
		}
		rows += name + "\t" + strings.Join(params, ", ") + "\t" + root.Get("pack").Get("description").Text + "\n"
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(w, rows)
	return cmp.Or(err, w.Flush())
}

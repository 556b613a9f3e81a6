package main

import (
	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/registry"
)

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE",
		Short: "Print a module's manifest and digest, without running it",
		Args:  cobra.ExactArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			plugin, _, err := registry.Read(args[0])
			if err != nil {
				return err
			}
			return printJSON(admin.DescribePlugin(plugin))
		}),
	}
}

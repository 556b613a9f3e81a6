package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/kit"
	"github.com/sinkhost/sinkhost/host/registry"
)

func pluginCommand() *cobra.Command {
	return group("plugin", "Build, load and look at connectors", buildCommand(), inspectCommand(), listCommand(), pushCommand(), rollbackCommand(), removeCommand())
}

func buildCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build [FOLDER]",
		Short: "Compile the Go connector in a folder into NAME.wasm",
		Args:  cobra.MaximumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			path, err := kit.Build(cmd.Context(), append(args, ".")[0], output, os.Stderr)
			if err == nil {
				fmt.Println("built", path)
			}
			return err
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the module to this `file`")
	return cmd
}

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

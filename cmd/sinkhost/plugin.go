package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/kit"
	"github.com/sinkhost/sinkhost/host/registry"
)

func pluginCommand() *cobra.Command {
	return group("plugin", "Build and look at connectors", buildCommand(), inspectCommand(), listCommand())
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
			plugin, err := registry.Read(args[0])
			if err != nil {
				return err
			}
			return printJSON(admin.DescribePlugin(plugin))
		}),
	}
}

func listCommand() *cobra.Command {
	var dirs []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the bundled connectors and those in --plugins",
		Args:  cobra.NoArgs,
		RunE: work(func(*cobra.Command, []string) error {
			found, err := registry.Load(nil, append(host.BundledPlugins(), dirs...), slog.Default())
			if err != nil {
				return err
			}
			table := newTable("NAME\tVERSION\tGUARANTEE\tSHA-256\tDESCRIPTION")
			for _, p := range found.Plugins() {
				m := p.Manifest
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%.12s\t%s\n", m.Name, m.Version, m.Guarantee, p.Digest, oneLine(m.Description))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().StringArrayVar(&dirs, "plugins", nil, "`folder` of more connectors; repeatable")
	allowEnvironment(cmd.Flags())
	return cmd
}

package main

import "github.com/spf13/cobra"

func pluginCommand() *cobra.Command {
	cmd := group("plugin", "Write, test, ship and load connectors",
		newCommand(), buildCommand(), testCommand(), sdkCommand(), inspectCommand(), listCommand(), pushCommand(), rollbackCommand(), removeCommand())
	cmd.AddCommand(distributionCommands()...)
	cmd.Example = "  sinkhost plugin new acme --lang go\n  sinkhost plugin push acme/acme.wasm"
	return cmd
}

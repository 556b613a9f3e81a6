package main

import (
	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host"
)

const defaultAdmin = "127.0.0.1:50052"

func serveCommand() *cobra.Command {
	var flags hostFlags
	var listen, admin string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve RisingWave's sink protocol over gRPC",
		Long: `Serve RisingWave's sink protocol over gRPC.

Connectors can reach nothing until --allow-net or --allow-dir grants it. Each flag can also be
set in the environment: --allow-net as SINKHOST_ALLOW_NET, with commas between values.`,
		Example: "  sinkhost serve --allow-dir ./out --allow-net 127.0.0.1:5432",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return flags.check() },
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			return host.Serve(cmd.Context(), flags.config, listen, admin)
		}),
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:50051", "`address` of the gRPC server")
	cmd.Flags().StringVar(&admin, "admin", defaultAdmin, "`address` of the admin HTTP API")
	flags.register(cmd.Flags())
	allowEnvironment(cmd.Flags())
	return cmd
}

package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/proto/chunk"
)

const defaultAdmin = "127.0.0.1:50052"

func serveCommand() *cobra.Command {
	var flags hostFlags
	var ports host.Ports
	var maxMessage string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a host: gRPC for clients, stored pipelines, and the console",
		Long: `Run a host. It serves RisingWave's sink protocol over gRPC, keeps the pipelines of its journal running,
and has the admin API and the console at --admin.

Connectors can reach nothing until --allow-net, --allow-dir or --config grants it. Each flag can
also be set in the environment: --allow-net as SINKHOST_ALLOW_NET, with commas between values.`,
		Example: "  sinkhost serve --allow-dir ./out --allow-net 127.0.0.1:5432",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			size, err := manifest.ParseSize(maxMessage)
			if ports.MaxMessage = int(size); err != nil || size < 64<<10 || size > chunk.MaxMessageSize {
				return fmt.Errorf("--max-message must be a size from 64KiB to %dMiB", chunk.MaxMessageSize>>20)
			}
			for flag, address := range map[string]string{"--listen": ports.Listen, "--admin": ports.Admin} {
				if _, _, err := net.SplitHostPort(address); err != nil {
					return fmt.Errorf("%s %q: write HOST:PORT, such as 127.0.0.1:0 for any free port", flag, address)
				}
			}
			return flags.check()
		},
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			return host.Serve(cmd.Context(), flags.config, ports)
		}),
	}
	cmd.Flags().StringVar(&ports.Listen, "listen", "127.0.0.1:50051", "`address` of the gRPC server")
	cmd.Flags().StringVar(&ports.Admin, "admin", defaultAdmin, "`address` of the admin HTTP API and the console")
	cmd.Flags().StringVar(&maxMessage, "max-message", fmt.Sprint(chunk.MaxMessageSize>>20, "MiB"), "the largest gRPC message, as a `size`")
	cmd.Flags().BoolVar(&flags.config.Tenants.AllowUnauthenticated, "allow-unauthenticated", false, "allow listening beyond loopback where no credentials are asked for")
	flags.register(cmd.Flags())
	allowEnvironment(cmd.Flags())
	return cmd
}

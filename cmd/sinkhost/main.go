// Command sinkhost delivers change streams through sandboxed WebAssembly connectors.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/pipeline/progress"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// version is set by the Makefile.
var version = "dev"

// failure is an error of a command's work, as opposed to one in how it was called.
type failure struct{ error }

func main() {
	sandbox.ActIfRehearsing()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	root := &cobra.Command{
		Use:               "sinkhost",
		Short:             "Deliver change streams through sandboxed WebAssembly connectors",
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
	}
	root.AddCommand(runCommand(), serveCommand(), pipelineCommand(), pluginCommand(), sinkCommand(), tenantCommand(), auditCommand())
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "sinkhost:", progress.Harmless(err.Error()))
	if _, worked := errors.AsType[failure](err); worked {
		os.Exit(1)
	}
	fmt.Fprintf(os.Stderr, "Run `%s --help` for usage.\n", cmd.CommandPath())
	os.Exit(2)
}

// work marks the errors of run as failures.
func work(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

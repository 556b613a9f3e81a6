// Command sinkhost delivers change streams through sandboxed WebAssembly connectors.
package main

import (
	"context"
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
	cmd, err := rootCommand().ExecuteContextC(ctx)
	code := exitCode(err)
	if code == 1 || code == 2 {
		fmt.Fprintln(os.Stderr, "sinkhost:", progress.Harmless(err.Error()))
	}
	if code == 2 {
		fmt.Fprintf(os.Stderr, "Run `%s --help` for usage.\n", cmd.CommandPath())
	}
	os.Exit(code)
}

func rootCommand() *cobra.Command {
	root := group("sinkhost", "Deliver change streams through sandboxed WebAssembly connectors",
		runCommand(), serveCommand(), statusCommand(), pipelineCommand(), pluginCommand(), sinkCommand(), tenantCommand(), auditCommand(), versionCommand())
	root.Long = `Deliver files and change streams into folders, databases, queues and lake tables, through sandboxed
WebAssembly connectors.

A command exits with 0 when it has worked, with 1 when its work has failed, and with 2 when it was
called wrongly. status exits with 3 when something needs attention.`
	root.Example = `  sinkhost run --from orders.csv --to out
  sinkhost serve --allow-dir out
  sinkhost status`
	root.Version, root.SilenceErrors, root.SilenceUsage = version, true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) }
	root.SetHelpCommand(helpCommand())
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short, completion.Example = "Print the completion script for a shell", "  source <(sinkhost completion bash)"
	completion.Args, completion.RunE = knownCommand, root.RunE
	polish(root)
	return root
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

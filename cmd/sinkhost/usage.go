package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: knownCommand, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return fmt.Errorf("%s has no command %q; the nearest is %q", cmd.CommandPath(), args[0], manifest.Nearest(args[0], names))
}

// polish gives a command and all below it the same manners: errors of usage that show the right form, and
// completion of flags' values.
func polish(cmd *cobra.Command) {
	if count := cmd.Args; count != nil && !cmd.HasSubCommands() {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := count(cmd, args); err != nil {
				return fmt.Errorf("wrong arguments; write %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
			}
			return nil
		}
	}
	completeFlags(cmd)
	for _, sub := range cmd.Commands() {
		polish(sub)
	}
}

// helpCommand refuses a topic that does not exist, for which the library's own exits with 0.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND...]", Short: "Show the help of a command", Example: "  sinkhost help plugin test",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if topic, rest, err := cmd.Root().Find(args); err == nil && len(rest) == 0 {
				for _, sub := range topic.Commands() {
					if sub.IsAvailableCommand() {
						names = append(names, sub.Name())
					}
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil && topic.HasSubCommands() {
				err = knownCommand(topic, rest)
			}
			if err != nil {
				return err
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// exitCode tells how a command ended.
func exitCode(err error) int {
	failed, worked := errors.AsType[failure](err)
	switch {
	case err == nil:
		return 0
	case !worked:
		return 2
	case errors.Is(failed.error, errProblems):
		return 3
	}
	return 1
}

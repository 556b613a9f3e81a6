package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sink"
)

// completeFlags offers the values of the flags that have few, and folders where a flag's help names one.
func completeFlags(cmd *cobra.Command) {
	values := map[string][]string{
		"engine": sandbox.Engines(), "lang": languages, "log-level": {"debug", "info", "warn", "error"}, "log-format": {"text", "json"},
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(f); kind == "folder" {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
		} else if values[f.Name] != nil {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(values[f.Name], cobra.ShellCompDirectiveNoFileComp))
		}
	})
}

// fromHost completes a command's first argument with names that the running host has. It never opens a journal.
func fromHost[T any](flags *adminFlags, path string, names func(T) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		var answer T
		if flagsFromEnvironment(cmd.Flags()) != nil || flags.loadTLS() != nil || flags.client.Get(ctx, path, &answer) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// Tenants choose these names, and some shells expand what they are offered.
		offered := slices.DeleteFunc(names(answer), func(name string) bool { return strings.ContainsFunc(name, notPlain) })
		return slices.Compact(slices.Sorted(slices.Values(offered))), cobra.ShellCompDirectiveNoFileComp
	}
}

func notPlain(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.#/", r)
}

func (a *adminFlags) sinkNames() cobra.CompletionFunc {
	return fromHost(a, "/v1/timelines", func(all admin.Timelines) (names []string) {
		for _, s := range all.Sinks {
			names = append(names, sink.Label(s.Identity))
		}
		return names
	})
}

func (a *adminFlags) pipelineNames() cobra.CompletionFunc {
	return fromHost(a, "/v1/pipelines", func(all admin.Pipelines) (names []string) {
		for _, p := range all.Pipelines {
			names = append(names, p.Name)
		}
		return names
	})
}

func (a *adminFlags) connectorNames() cobra.CompletionFunc {
	return fromHost(a, "/v1/plugins", func(all admin.Plugins) (names []string) {
		for _, p := range all.Plugins {
			names = append(names, p.Name)
		}
		return names
	})
}

// completeByUse gives each command below cmd the completion that the name of its first argument calls for.
func completeByUse(cmd *cobra.Command, argument string, complete cobra.CompletionFunc) {
	if words := strings.Fields(cmd.Use); len(words) > 1 && strings.HasPrefix(words[1], argument) {
		cmd.ValidArgsFunction = complete
	}
	for _, sub := range cmd.Commands() {
		completeByUse(sub, argument, complete)
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/trust"
)

func printPlugins(all admin.Plugins, asJSON bool) error {
	if asJSON {
		return printJSON(all)
	}
	table := newTable("NAME\tVERSION\tSTATE\tTENANT\tGUARANTEE\tSHA-256\tSIGNERS\tDESCRIPTION")
	for _, p := range all.Plugins {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.12s\t%s\t%s\n",
			p.Name, p.Version, p.State, cmp.Or(p.Tenant, "(all)"), p.Guarantee, p.SHA256, cmp.Or(trust.Abbreviate(p.Signers), "-"), oneLine(p.Description))
	}
	err := table.Flush()
	for _, refusal := range all.Refused {
		fmt.Fprintln(os.Stderr, "Refused:", oneLine(refusal.Reason))
	}
	return err
}

func listCommand() *cobra.Command {
	var flags adminFlags
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the connectors",
		Long: `List the connectors of the host at --admin. Given --plugins instead, or when no host runs at the
default address, list the bundled connectors and those in the folders.`,
		Example: "  sinkhost plugin list --all",
		Args:    cobra.NoArgs,
		RunE: flags.with(func(cmd *cobra.Command, _ []string, client remote.Client) error {
			named := cmd.Flags().Changed("admin") || cmd.Flags().Changed("data") || cmd.Flags().Changed("state")
			if named || !typed(cmd.Flags(), "plugins") {
				var answer admin.Plugins
				if err := client.Get(cmd.Context(), "/v1/plugins?all="+strconv.FormatBool(all), &answer); err == nil {
					return printPlugins(answer, asJSON)
				} else if named || !errors.Is(err, remote.ErrNoAnswer) {
					return err
				}
			}
			config := flags.host.config
			rule, err := trust.LoadRule(config.Tenants.TrustKeys, trust.ReadKeyFile)
			if err != nil {
				return err
			}
			active, refused, err := registry.Scan(registry.Config{Dirs: config.Plugins, Bundled: config.Bundled, Policy: func() trust.Policy { return trust.Policy{Host: rule} }})
			if err != nil {
				return err
			}
			return printPlugins(admin.DescribePlugins(active, refused), asJSON)
		}),
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&all, "all", false, "also list the versions that are not active")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// changing completes a command that sends one order under /v1/plugins.
func changing(cmd *cobra.Command, method string, order func(argument string) (path string, body []byte, err error)) *cobra.Command {
	flags := &adminFlags{}
	flags.register(cmd.Flags())
	asJSON := jsonFlag(cmd)
	cmd.Args = cobra.ExactArgs(1)
	completeByUse(cmd, "NAME", flags.connectorNames())
	cmd.RunE = flags.with(func(cmd *cobra.Command, args []string, client remote.Client) error {
		path, body, err := order(args[0])
		if err != nil {
			return err
		}
		changed, err := client.ChangePlugins(cmd.Context(), method, path, body)
		if err != nil {
			return err
		}
		return printPlugins(changed, *asJSON)
	})
	return cmd
}

func pushCommand() *cobra.Command {
	return changing(&cobra.Command{
		Use:   "push FILE",
		Short: "Load a module into a running host",
		Long: `Load a module into a running host, which checks, compiles and stores it before this command returns.
Open streams move to it at their next checkpoint.

A tenant's module is for that tenant alone. The operator's is for all, unless --tenant names one.`,
		Example: "  sinkhost plugin push acme.wasm",
	}, http.MethodPost, func(file string) (string, []byte, error) {
		wasm, err := registry.ReadFile(file)
		return "", wasm, err
	})
}

func rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback NAME[@VERSION]", Short: "Go back to a connector's previous version, or to the version or digest given",
		Example: "  sinkhost plugin rollback acme\n  sinkhost plugin rollback acme@1.0.0",
	}
	return changing(cmd, http.MethodPost, func(argument string) (string, []byte, error) {
		name, to, err := namedVersion(argument)
		return name + "/rollback?to=" + to, nil, err
	})
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME[@VERSION]", Short: "Remove a connector's pushed versions, or the version or digest given",
		Example: "  sinkhost plugin remove acme@1.1.0",
	}
	return changing(cmd, http.MethodDelete, func(argument string) (string, []byte, error) {
		name, version, err := namedVersion(argument)
		return name + "?version=" + version, nil, err
	})
}

// namedVersion returns the two parts of NAME@VERSION as parts of a URL.
func namedVersion(argument string) (path, version string, err error) {
	name, version := registry.SplitPin(argument)
	if name == "" || name[0] == '.' || version == "" && argument[len(argument)-1] == '@' {
		err = fmt.Errorf("%q is not NAME or NAME@VERSION", argument)
	}
	return "/" + url.PathEscape(name), url.QueryEscape(version), err
}

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/tenant"
)

func tenantCommand() *cobra.Command {
	cmd := group("tenant", "Mint tokens, and look at tenants", tokenCommand(), revokeCommand(), tenantListCommand(), quotasCommand(), logsCommand())
	cmd.Example = "  sinkhost tenant token acme --config sinkhost.yaml\n  sinkhost tenant quotas"
	return cmd
}

func configFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().String("config", "", "the host's configuration `file`, which is changed in place")
	_ = cmd.Flags().SetAnnotation("config", fromEnvironment, nil)
	return path
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token {TENANT | --operator}",
		Short: "Mint a token",
		Long: `Mint a token and print it, once. The host knows only its hash: with --config that is written into the
file, which gains the tenant if it lacks it; otherwise it is printed on standard error.`,
		Example: "  export SINKHOST_TOKEN=$(sinkhost tenant token acme --config sinkhost.yaml)",
	}
	config := configFlag(cmd)
	operator := cmd.Flags().Bool("operator", false, "mint one for the operator, which is good for the whole admin API and for no stream")
	asJSON := cmd.Flags().Bool("json", false, "print the token, its hash and its id as JSON")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *operator && len(args) == 0 || !*operator && len(args) == 1 && args[0] != "" {
			return nil
		}
		return errors.New("name one tenant, or give --operator")
	}
	cmd.RunE = work(func(_ *cobra.Command, args []string) error {
		owner := append(args, "")[0]
		token, hash, err := tenant.Mint(owner)
		if err == nil && *config != "" {
			err = tenant.AddToken(*config, owner, hash)
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(map[string]string{"token": token, "hash": hash, "id": tenant.TokenID(hash)})
		case *config != "":
			fmt.Fprintf(os.Stderr, "Added the token %s to %s.\n", tenant.TokenID(hash), *config)
		case *operator:
			fmt.Fprintf(os.Stderr, "Put its hash into the host's --config:\n\noperator:\n  tokens: [%s]\n\n", hash)
		default:
			fmt.Fprintf(os.Stderr, "Put its hash into the host's --config:\n\ntenants:\n  %s:\n    tokens: [%s]\n\n", owner, hash)
		}
		fmt.Println(token)
		return nil
	})
	return cmd
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke TOKEN --config FILE",
		Short:   "Take a token out of the configuration, which ends its streams",
		Long:    "Take a token out of the configuration, which ends its streams. TOKEN is the token, its hash, or its id.",
		Example: "  sinkhost tenant revoke \"$SINKHOST_TOKEN\" --config sinkhost.yaml",
		Args:    cobra.ExactArgs(1),
	}
	config := configFlag(cmd)
	_ = cmd.MarkFlagRequired("config")
	cmd.RunE = work(func(_ *cobra.Command, args []string) error {
		whose, err := tenant.RemoveToken(*config, args[0])
		if err == nil {
			fmt.Println("revoked a token of", whose)
		}
		return err
	})
	return cmd
}

// asking is listing for a command that has the admin flags to itself.
func asking[T any](cmd *cobra.Command, path func() string, table func(T) error) *cobra.Command {
	flags := &adminFlags{}
	flags.register(cmd.Flags())
	return listing(flags, cmd, path, table)
}

func tenantsPath() string { return "/v1/tenants" }

func tenantListCommand() *cobra.Command {
	return asking(&cobra.Command{Use: "list", Short: "List the tenants with their grants", Example: "  sinkhost tenant list --json"}, tenantsPath, func(all admin.Tenants) error {
		if all.ConfigError != "" {
			fmt.Fprintln(os.Stderr, "The configuration file is refused:", oneLine(all.ConfigError))
		}
		list := func(items ...string) string { return oneLine(cmp.Or(strings.Join(items, ","), "-")) }
		table := newTable("TENANT\tSTREAMS\tLISTENER\tNETWORK\tFOLDERS\tSECRETS")
		for _, t := range all.Tenants {
			var secrets []string
			for _, secret := range t.Secrets {
				secrets = append(secrets, secret.Name)
			}
			_, _ = fmt.Fprintf(table, "%s\t%.0f\t%s\t%s\t%s\t%s\n",
				t.Name, t.Quotas[quota.Streams.String()].Used, list(t.Listen), list(t.AllowNet...), list(t.AllowDir...), list(secrets...))
		}
		return table.Flush()
	})
}

func quotasCommand() *cobra.Command {
	return asking(&cobra.Command{Use: "quotas", Short: "Show where each quota stands", Example: "  sinkhost tenant quotas --tenant acme"}, tenantsPath, func(all admin.Tenants) error {
		table := newTable("TENANT\tQUOTA\tLIMIT\tUSED\tREACHED")
		for _, t := range all.Tenants {
			for kind := range quota.Kinds {
				q, limit := t.Quotas[kind.String()], int64(quota.Unlimited)
				if q.Limit != nil {
					limit = kind.FromNatural(*q.Limit)
				}
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\n", t.Name, kind, kind.Format(limit), kind.FormatUse(kind.FromNatural(q.Used)), q.Reached)
			}
		}
		return table.Flush()
	})
}

func lastFlag(cmd *cobra.Command, path string) func() string {
	last := cmd.Flags().Uint("last", 100, "show the newest `N`")
	return func() string { return fmt.Sprint(path, "?limit=", *last) }
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs", Short: "Show the end of a tenant's log", Example: "  sinkhost tenant logs --tenant acme --last 20"}
	return asking(cmd, lastFlag(cmd, "/v1/logs"), func(logs admin.Logs) error {
		for _, line := range logs.Lines {
			var head struct {
				Time       time.Time
				Level, Msg string
			}
			var fields map[string]json.RawMessage
			if err := errors.Join(json.Unmarshal(line, &head), json.Unmarshal(line, &fields)); err != nil {
				return err
			}
			text := fmt.Sprintf("%s %-5s %s", head.Time.Format(time.RFC3339), head.Level, head.Msg)
			for _, key := range slices.Sorted(maps.Keys(fields)) {
				if !slices.Contains([]string{"time", "level", "msg", "tenant"}, key) {
					text += fmt.Sprintf(" %s=%s", key, fields[key])
				}
			}
			fmt.Println(oneLine(text))
		}
		return nil
	})
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Show the last loads and denials", Example: "  sinkhost audit --last 20"}
	return asking(cmd, lastFlag(cmd, "/v1/audit"), func(log admin.Audit) error {
		table := newTable("TIME\tEVENT\tTENANT\tBY\tCONNECTOR\tDETAIL")
		for _, e := range log.Events {
			connector := "-"
			if e.Connector != "" {
				connector = fmt.Sprintf("%s %s %.12s", e.Connector, e.Version, e.SHA256)
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
				e.Time.Format(time.RFC3339), e.Kind, cmp.Or(e.Tenant, "-"), oneLine(cmp.Or(e.Actor, e.Sink, "-")), connector, oneLine(e.Detail))
		}
		return table.Flush()
	})
}

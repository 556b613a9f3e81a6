package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// errProblems ends a command that has worked, and has printed what is wrong with the host.
var errProblems = errors.New("something needs attention")

func statusCommand() *cobra.Command {
	flags := &adminFlags{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is flowing, what is stuck, and why",
		Long: `Show what is flowing on a host, what is stuck, and why. The console at the admin address shows the
same, live. It exits with 3 if anything needs attention.`,
		Example: "  sinkhost status\n  sinkhost status --admin 127.0.0.1:50052 --json",
		Args:    cobra.NoArgs,
	}
	flags.register(cmd.Flags())
	asJSON := jsonFlag(cmd)
	cmd.RunE = flags.with(func(cmd *cobra.Command, _ []string, client remote.Client) error {
		var overview admin.Overview
		err := client.Get(cmd.Context(), "/v1/status", &overview)
		if err == nil && *asJSON {
			err = printJSON(overview)
		} else if err == nil {
			err = printOverview(overview)
		}
		if err == nil && len(overview.Problems) > 0 {
			return errProblems
		}
		return err
	})
	return cmd
}

func printOverview(o admin.Overview) (err error) {
	ago := func(then time.Time) string {
		if then.IsZero() {
			return "-"
		}
		return humanize.RelTime(then, o.Time, "ago", "from now")
	}
	fmt.Printf("sinkhost %s on %s\n", oneLine(o.Version), oneLine(o.Engine))
	if len(o.Pipelines) > 0 {
		err = printPipelines("\n", o.Pipelines)
	}
	if len(o.Sinks) > 0 {
		table := newTable("\nSINK\tTENANT\tSTATE\tCONNECTOR\tWRITERS\tROWS\tLAST COMMIT")
		for _, s := range o.Sinks {
			connector := cmp.Or(oneLine(s.Connector+" "+strings.Join(s.Versions, ", ")), "-")
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", oneLine(s.Label), s.Tenant, s.State, connector, s.Writers, s.Rows, ago(s.LastCommit))
		}
		err = errors.Join(err, table.Flush())
	}
	for _, p := range o.Problems {
		subject := oneLine(string(p.Kind) + " " + p.Name)
		if p.Tenant != "" {
			subject += " of tenant " + p.Tenant
		}
		if !p.Since.IsZero() {
			subject += ", " + ago(p.Since)
		}
		fmt.Printf("\n%s: %s\n  %s\n  %s\n", strings.ToUpper(p.State), subject, oneLine(p.Reason), oneLine(p.Remedy))
	}
	if len(o.Problems)+len(o.Pipelines)+len(o.Sinks) == 0 {
		fmt.Println("\nNo sinks or pipelines yet. Start one with `sinkhost pipeline apply FILE`, or connect a gRPC client.")
	} else if len(o.Problems) == 0 {
		fmt.Println("\nNothing needs attention.")
	}
	return err
}

// release is what `version --json` prints.
type release struct {
	Version  string   `json:"version"`
	ABI      int      `json:"abi"`
	Engines  []string `json:"engines"`
	Go       string   `json:"go"`
	Platform string   `json:"platform"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Show the version, the ABI and the engines of this binary", Example: "  sinkhost version --json", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = work(func(*cobra.Command, []string) error {
		r := release{Version: version, ABI: abi.Version, Engines: sandbox.Engines(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
		if *asJSON {
			return printJSON(r)
		}
		_, err := fmt.Printf("sinkhost %s\nABI %d, on %s; %s, %s\n", r.Version, r.ABI, strings.Join(r.Engines, " or "), r.Go, r.Platform)
		return err
	})
	return cmd
}

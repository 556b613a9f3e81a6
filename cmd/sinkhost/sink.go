package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/sink"
)

func sinkCommand() *cobra.Command {
	flags := &adminFlags{}
	cmd := group("sink", "Look at and repair the sinks in the journal",
		sinkListCommand(flags), streamsCommand(flags), timelineCommand(flags), skipCommand(flags), forgetCommand(flags), lettersCommand(flags))
	cmd.Long = `Look at and repair the sinks in the journal.

These commands talk to the running host at --admin. Given --data or --state instead, they work on
that journal, also when no host is running; those that reach the target then need its grants.

SINK is a sink's name, DATABASE.NAME, either with #ID after it, or the id alone.`
	cmd.Example = "  sinkhost sink list\n  sinkhost sink timeline orders"
	flags.register(cmd.PersistentFlags())
	completeByUse(cmd, "SINK", flags.sinkNames())
	return cmd
}

// onSink returns a RunE that passes the API path of the sink that the first argument names.
func (a *adminFlags) onSink(run func(cmd *cobra.Command, args []string, client remote.Client, path string) error) func(*cobra.Command, []string) error {
	return a.with(func(cmd *cobra.Command, args []string, client remote.Client) error {
		path, err := client.Find(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd, args, client, path)
	})
}

func epochText(epoch *uint64) string {
	if epoch == nil {
		return "none"
	}
	return strconv.FormatUint(*epoch, 10)
}

func sinkListCommand(flags *adminFlags) *cobra.Command {
	return listing(flags, &cobra.Command{Use: "list", Short: "List the sinks", Example: "  sinkhost sink list --data sinkhost-data"},
		func() string { return "/v1/timelines" }, func(all admin.Timelines) error {
			table := newTable("SINK\tTENANT\tLAST COMMITTED\tDEAD LETTERS\tTIMELINE")
			for _, s := range all.Sinks {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", oneLine(sink.Label(s.Identity)), s.Tenant, epochText(s.LastCommitted), s.DeadLetters, s.Timeline)
			}
			return table.Flush()
		})
}

func streamsCommand(flags *adminFlags) *cobra.Command {
	return listing(flags, &cobra.Command{Use: "streams", Short: "List the streams that are open on the host, with the version that each runs", Example: "  sinkhost sink streams --json"},
		func() string { return "/v1/sinks" }, func(all admin.Sinks) error {
			table := newTable("SINK\tTENANT\tROLE\tCONNECTOR\tVERSION\tSHA-256\tROWS\tEPOCH")
			for _, s := range all.Sinks {
				for i, stream := range slices.Concat(s.Writers, s.Coordinators) {
					role := abi.WriterRole
					if i >= len(s.Writers) {
						role = abi.CoordinatorRole
					}
					_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.12s\t%d\t%d\n",
						oneLine(sink.Label(s.Identity)), s.Tenant, role, s.Connector, stream.Version, stream.SHA256, stream.Rows, stream.Epoch)
				}
			}
			return table.Flush()
		})
}

func timelineCommand(flags *adminFlags) *cobra.Command {
	var asJSON bool
	var last uint
	cmd := &cobra.Command{
		Use: "timeline SINK", Short: "Show a sink's epochs", Example: "  sinkhost sink timeline shop.orders#1 --last 10", Args: cobra.ExactArgs(1),
		RunE: flags.onSink(func(cmd *cobra.Command, _ []string, client remote.Client, path string) error {
			var timeline admin.Timeline
			if err := client.Get(cmd.Context(), path, &timeline); err != nil {
				return err
			}
			if n := uint(len(timeline.Epochs)); last > 0 && n > last {
				timeline.Epochs = timeline.Epochs[n-last:]
			}
			if asJSON {
				return printJSON(timeline)
			}
			fmt.Printf("%s: last committed epoch %s, %d dead letters\n\n", oneLine(sink.Label(timeline.Identity)), epochText(timeline.LastCommitted), timeline.DeadLetters)
			if back := timeline.Rejection; back.Digest != "" {
				fmt.Printf("It went back from sha256:%.12s to sha256:%.12s: %s\n\n", back.Digest, timeline.Module, oneLine(back.Reason))
			}
			table := newTable("EPOCH\tSTATE\tSTAGES\tROWS\tCHANGED\tNOTE")
			for _, e := range timeline.Epochs {
				note := e.Failure
				if e.Leftover {
					note = "not yet removed from the target. " + note
				}
				_, _ = fmt.Fprintf(table, "%d\t%s\t%d\t%d\t%s\t%s\n", e.Epoch, e.State, e.Stages, e.Rows, e.Changed.Format(time.RFC3339), oneLine(note))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().UintVar(&last, "last", 0, "show only the newest `N` lines")
	return cmd
}

func skipCommand(flags *adminFlags) *cobra.Command {
	var set properties
	var epoch uint64
	var force bool
	cmd := &cobra.Command{
		Use:   "skip SINK EPOCH",
		Short: "Give up an epoch whose commit is stuck; its rows are lost",
		Long: `Give up an epoch whose commit is stuck. Its staged rows are removed and never delivered, and the
client's commits of it are answered as if they had succeeded. A pipeline reads the rows again, unless
another of its tables has committed its part of the epoch.`,
		Example: "  sinkhost sink skip orders 42 --set password=secret",
		Args:    cobra.ExactArgs(2),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if epoch, err = strconv.ParseUint(args[1], 10, 64); err != nil {
				return fmt.Errorf("%q is not an epoch", args[1])
			}
			return nil
		},
		RunE: flags.onSink(func(cmd *cobra.Command, _ []string, client remote.Client, path string) error {
			outcome, err := client.Order(cmd.Context(), path+"/skip", admin.Order{Epoch: &epoch, Set: set, Force: force})
			if err != nil {
				return err
			}
			fmt.Printf("skipped epoch %d, giving up %d staged rows\n", epoch, outcome.Rows)
			if outcome.Leftover != "" {
				fmt.Fprintf(os.Stderr, "Its staged data stays until the sink's next commit: %s\n", oneLine(outcome.Leftover))
			}
			return nil
		}),
	}
	set.register(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "skip an epoch that is not prepared, because the host refuses its commit")
	return cmd
}

func forgetCommand(flags *adminFlags) *cobra.Command {
	var set properties
	var force bool
	cmd := &cobra.Command{
		Use:   "forget SINK",
		Short: "Clean up after a sink that was dropped",
		Long: `Clean up after a sink that no client will open again. A prepared commit is finished; all other staged
data and the sink's markers are removed from the target, and the sink from the journal. Committed
rows stay.`,
		Example: "  sinkhost sink forget orders --set password=secret",
		Args:    cobra.ExactArgs(1),
		RunE: flags.onSink(func(cmd *cobra.Command, args []string, client remote.Client, path string) error {
			outcome, err := client.Order(cmd.Context(), path+"/forget", admin.Order{Set: set, Force: force})
			if err != nil {
				return err
			}
			fmt.Println("forgot", args[0])
			if outcome.Leftover != "" {
				fmt.Fprintf(os.Stderr, "The target was not cleaned: %s\n", oneLine(outcome.Leftover))
			}
			return nil
		}),
	}
	set.register(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "give up dead letters, and go on if the target cannot be cleaned")
	return cmd
}

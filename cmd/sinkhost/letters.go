package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
)

func lettersCommand(flags *adminFlags) *cobra.Command {
	export := &cobra.Command{
		Use: "export SINK", Short: "Print the dead letters as JSON lines", Example: "  sinkhost sink dead-letters export orders > bad.jsonl", Args: cobra.ExactArgs(1),
		RunE: flags.onSink(func(cmd *cobra.Command, _ []string, client remote.Client, path string) error {
			return client.Copy(cmd.Context(), path+"/dead-letters", os.Stdout)
		}),
	}
	var set properties
	feed := letterOrder(flags, "feed", "fed", "Deliver dead letters to the target, with any edits in FILE, and remove them", &set)
	set.register(feed)
	discard := letterOrder(flags, "discard", "discarded", "Remove dead letters without delivering them", &properties{})
	cmd := group("dead-letters", "Export, feed back or discard the rows that a sink set aside", export, feed, discard)
	cmd.Example = `  sinkhost sink dead-letters export orders > bad.jsonl
  sinkhost sink dead-letters feed orders bad.jsonl --set password=secret`
	return cmd
}

func letterOrder(flags *adminFlags, verb, done, short string, set *properties) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: verb + " SINK {FILE | --all}", Short: short, Args: cobra.RangeArgs(1, 2),
		Example: fmt.Sprintf("  sinkhost sink dead-letters %s orders bad.jsonl\n  sinkhost sink dead-letters %[1]s orders --all", verb),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if all == (len(args) == 2) {
				return errors.New("give either a file that export wrote (- for standard input) or --all")
			}
			return nil
		},
		RunE: flags.onSink(func(cmd *cobra.Command, args []string, client remote.Client, path string) (err error) {
			order := admin.Order{All: all, Set: *set}
			if !all {
				if order.Letters, err = remote.ReadLetters(args[1]); err != nil {
					return err
				}
			}
			outcome, err := client.Order(cmd.Context(), path+"/dead-letters/"+verb, order)
			if err == nil || outcome.Letters > 0 {
				fmt.Printf("%s %d dead letters\n", done, outcome.Letters)
			}
			if gone := int64(len(order.Letters)) - outcome.Letters; err == nil && gone > 0 {
				fmt.Printf("passed over %d that are not, or no longer, this sink's dead letters\n", gone)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "take every dead letter of the sink")
	return cmd
}

package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/pipeline"
)

func pipelineCommand() *cobra.Command {
	flags := &adminFlags{}
	cmd := group("pipeline", "Manage the pipelines that a serving host runs",
		applyCommand(flags), pipelineListCommand(flags), pipelineStatusCommand(flags),
		orderCommand(flags, pipeline.Suspend, "", "Commit, and stand still until resumed"),
		orderCommand(flags, pipeline.Resume, "", "Start a pipeline that is suspended, failed or finished"),
		orderCommand(flags, pipeline.Checkpoint, " [GROUP...]", "Commit now"),
		orderCommand(flags, pipeline.Handoff, " GROUP...", "Commit now, and give the task groups new tasks"),
		orderCommand(flags, pipeline.ResetOffsets, " PARTITION=OFFSET...", "Merge offsets over the stored ones, and go on from there"),
		orderCommand(flags, pipeline.Reset, "", "Forget how far the source was read, and start over; the target is not emptied"),
		orderCommand(flags, pipeline.Terminate, "", "Commit, remove what the pipeline made at the source, and forget it"))
	cmd.Long = `Manage the pipelines that a serving host runs. They are kept in its journal, and come back after a restart.

These commands talk to the running host at --admin. Given --data or --state instead, they work on
that journal, also when no host is running; those that reach a source or a target then need its grants.`
	cmd.Example = "  sinkhost pipeline apply orders.yaml\n  sinkhost pipeline status orders"
	flags.register(cmd.PersistentFlags())
	completeByUse(cmd, "NAME", flags.pipelineNames())
	return cmd
}

func applyCommand(flags *adminFlags) *cobra.Command {
	set := properties{}
	var check bool
	cmd := &cobra.Command{
		Use: "apply FILE...", Aliases: []string{"create"}, Short: "Check the pipelines of YAML files, and start them or replace their definitions",
		Example: "  sinkhost pipeline apply orders.yaml --set sink.password=secret", Args: cobra.MinimumNArgs(1),
		RunE: flags.with(func(cmd *cobra.Command, files []string, client remote.Client) error {
			specs, err := loadPipelines(files, set)
			for _, s := range specs {
				applied, err := client.ChangePipeline(cmd.Context(), "?check="+strconv.FormatBool(check), s)
				if err != nil {
					return fmt.Errorf("%s: %w", s.Name, err)
				}
				fmt.Printf("%s: %s\n", applied.Name, applied.State)
			}
			return err
		}),
	}
	cmd.Flags().Var(&set, "set", "source.NAME, sink.NAME or a setting as `NAME=VALUE`, over what the file says; repeatable")
	cmd.Flags().BoolVar(&check, "check", false, "validate both ends, and store nothing")
	return cmd
}

func lagText(lag *pipeline.Lag) string {
	if lag == nil {
		return "-"
	}
	return fmt.Sprintf("%d %s", lag.Total, lag.Unit)
}

func pipelineListCommand(flags *adminFlags) *cobra.Command {
	return listing(flags, &cobra.Command{Use: "list", Short: "List the pipelines", Example: "  sinkhost pipeline list --tenant acme"},
		func() string { return "/v1/pipelines" }, func(all admin.Pipelines) error { return printPipelines("", all.Pipelines) })
}

func printPipelines(before string, all []pipeline.Status) error {
	table := newTable(before + "PIPELINE\tTENANT\tSTATE\tGROUPS\tLAG\tCOMMITTED\tERROR")
	for _, p := range all {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%d\t%s\n", p.Name, p.Tenant, p.State, p.ActiveGroups, lagText(p.Lag), p.Committed, oneLine(cmp.Or(p.Error, p.Stall)))
	}
	return table.Flush()
}

func pipelineStatusCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status NAME", Short: "Show a pipeline's state, lag, task groups and offsets",
		Example: "  sinkhost pipeline status orders", Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = flags.with(func(cmd *cobra.Command, args []string, client remote.Client) error {
		var p pipeline.Details
		if err := client.Get(cmd.Context(), "/v1/pipelines/"+url.PathEscape(args[0]), &p); err != nil {
			return err
		} else if *asJSON {
			return printJSON(p)
		}
		return printStatus(p)
	})
	return cmd
}

func printStatus(p pipeline.Details) error {
	const listedOffsets = 20
	table := newTable(fmt.Sprintf("%s:\t%s", p.Name, strings.TrimSuffix(fmt.Sprintf("%s, %s", p.State, p.Phase), ", ")))
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) }
	if p.Error != "" {
		line("error\t%s", oneLine(p.Error))
	}
	if p.Stall != "" {
		line("slow\t%s", oneLine(p.Stall))
	}
	line("rows\t%d read, %d committed", p.Read, p.Committed)
	if !p.LastCommit.IsZero() {
		line("last commit\tepoch %d, at %s", p.Epoch, p.LastCommit.Format(time.RFC3339))
	}
	if lag := p.Lag; lag != nil {
		line("lag\t%s in total, %d at most, %.0f on average", lagText(lag), lag.Max, lag.Average)
	}
	line("restarts\t%d", p.Restarts)
	line("task groups\t%d active", p.ActiveGroups)
	for _, g := range p.Groups {
		names := oneLine(strings.Join(g.Partitions[:min(len(g.Partitions), 8)], ", "))
		if g.PartitionCount > 8 {
			names += fmt.Sprintf(" and %d more", g.PartitionCount-8)
		}
		line("  group %d\t%s; since %s  %s", g.ID, names, g.Started.Format(time.RFC3339), oneLine(g.Error))
	}
	line("offsets\t%d", len(p.Offsets))
	for _, name := range slices.Sorted(maps.Keys(p.Offsets))[:min(len(p.Offsets), listedOffsets)] {
		line("  %s\t%.100s", oneLine(name), oneLine(string(p.Offsets[name])))
	}
	return table.Flush()
}

func orderCommand(flags *adminFlags, verb pipeline.Verb, more, short string) *cobra.Command {
	var arguments pipeline.Arguments
	cmd := &cobra.Command{
		Use: string(verb) + " NAME" + more, Short: short, Args: cobra.MinimumNArgs(1),
		Example: "  sinkhost pipeline " + string(verb) + " orders" + map[pipeline.Verb]string{pipeline.Handoff: " 0 1", pipeline.ResetOffsets: " 0=1200 1=0"}[verb],
		PreRunE: func(_ *cobra.Command, args []string) error {
			offsets := properties{}
			for _, arg := range args[1:] {
				group, err := strconv.Atoi(arg)
				switch {
				case strings.Contains(more, "GROUP") && err == nil:
					arguments.Groups = append(arguments.Groups, group)
				case !strings.Contains(more, "OFFSET") || offsets.Set(arg) != nil:
					return fmt.Errorf("%q does not fit %s NAME%s", arg, verb, more)
				}
			}
			arguments.Offsets = offsets.asOffsets()
			return nil
		},
		RunE: flags.with(func(cmd *cobra.Command, args []string, client remote.Client) error {
			after, err := client.ChangePipeline(cmd.Context(), "/"+url.PathEscape(args[0])+"/"+string(verb), arguments)
			if err == nil {
				fmt.Printf("%s: %s\n", after.Name, after.State)
			}
			return err
		}),
	}
	if verb == pipeline.Reset || verb == pipeline.Terminate {
		cmd.Flags().BoolVar(&arguments.Force, "force", false, "go on although an end cannot be reached, or a commit is stuck")
	}
	return cmd
}

func (p properties) asOffsets() map[string]pipeline.Offset {
	offsets := map[string]pipeline.Offset{}
	for name, value := range p {
		offsets[name] = pipeline.Offset(value)
	}
	return offsets
}

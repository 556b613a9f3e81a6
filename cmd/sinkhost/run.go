package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/pipeline/progress"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
)

type runFlags struct {
	host             hostFlags
	job              host.Job
	set, offsets     properties
	reset, terminate bool
	force            bool
	// levelGiven says that --log-level holds for an author's module too.
	levelGiven bool
	screen     *progress.Screen
}

func runCommand() *cobra.Command {
	r := &runFlags{set: properties{}, offsets: properties{}, screen: progress.NewScreen(os.Stderr)}
	cmd := &cobra.Command{
		Use:   "run {FILE... | --from SOURCE --to TARGET}",
		Short: "Run pipelines in the foreground",
		Long: `Run the pipelines of YAML files, or one that --from and --to describe, in the foreground.

It ends when the sources do, or at Ctrl-C, which commits what has been read. Run again with the
same --data, it goes on where it stopped, also after a crash. The addresses and folders that a
pipeline names need no grant.

SOURCE is a file, a folder, a quoted glob, - for standard input, a source's name, or a URL:
  postgres://USER:PASSWORD@HOST:PORT/DATABASE?table=NAME   kafka://BROKER:PORT/TOPIC
  risingwave://USER@HOST:PORT/DATABASE?table=NAME
TARGET is a folder, a connector's name, a module's path, or a URL of postgres, mysql, kafka, redis,
s3 or http.

A path that ends in .wasm, also as a file's connector, runs that module, shows its log from INFO up,
and reloads it at the next checkpoint whenever it is rebuilt.`,
		Example: `  sinkhost run --from orders.csv --to out
  sinkhost run --from 'exports/*.csv' --to postgres://app@localhost/shop?table=orders --set primary_key=id
  sinkhost run --from orders.csv --to ./acme.wasm --set path=out
  sinkhost run pipeline.yaml --check`,
		PreRunE: func(cmd *cobra.Command, files []string) error {
			switch job := r.job; {
			case len(files) > 0 && job.From != "":
				return errors.New("give either files of pipelines, or --from and --to; put a glob of --from in quotes")
			case len(files) == 0 && (job.From == "" || job.To == "") || len(files) > 0 && job.To != "":
				return errors.New("give a pipeline's file, or both --from and --to")
			}
			r.host.screen, r.levelGiven = r.screen, cmd.Flags().Changed("log-level")
			return r.host.check()
		},
		RunE: work(func(cmd *cobra.Command, files []string) error { return r.run(cmd.Context(), files) }),
	}
	flags := cmd.Flags()
	r.host.register(flags)
	r.host.logLevel, flags.Lookup("log-level").DefValue = slog.LevelWarn, "WARN"
	allowEnvironment(flags)
	flags.StringVar(&r.job.From, "from", "", "the `source` to read")
	flags.StringVar(&r.job.To, "to", "", "the `target` to write")
	flags.Var(&r.set, "set", "a property or setting as `NAME=VALUE`; source.NAME and sink.NAME say whose it is; repeatable")
	flags.BoolVar(&r.job.Check, "check", false, "validate both ends, and write nothing")
	flags.BoolVar(&r.reset, "reset", false, "forget how far the source was read, and start over; the target is not emptied")
	flags.Var(&r.offsets, "reset-offsets", "go on from `PARTITION=OFFSET`; repeatable")
	flags.BoolVar(&r.terminate, "terminate", false, "do not run: remove what the pipeline made at the source, such as a slot, and forget it")
	flags.BoolVar(&r.force, "force", false, "reset or terminate although an end cannot be reached, or a commit is stuck")
	cmd.MarkFlagsMutuallyExclusive("check", "reset", "reset-offsets", "terminate")
	return cmd
}

// loadPipelines reads files, with each --set over what they say.
func loadPipelines(files []string, set properties) (all []spec.Spec, err error) {
	for _, path := range files {
		specs, err := spec.Load(path)
		if err != nil {
			return nil, err
		}
		all = append(all, specs...)
	}
	for i := range all {
		for name, value := range set {
			all[i].Set(name, value)
		}
	}
	return all, nil
}

func (r *runFlags) run(ctx context.Context, files []string) (err error) {
	if r.job.Specs, err = loadPipelines(files, r.set); err != nil {
		return err
	}
	for i := range r.job.Specs {
		if err := r.job.Specs[i].Expand(); err != nil {
			return err
		}
	}
	r.job.Set, r.job.Stdin = r.set, os.Stdin
	if r.host.config.Modules, err = r.job.Modules(); err != nil {
		return err
	} else if len(r.host.config.Modules) > 0 && !r.levelGiven {
		r.host.config.AuthorLog = r.host.newLog(slog.LevelInfo)
	}
	// Ctrl-C while the host opens is a stop like any other, and no failure.
	return host.Foreground(context.WithoutCancel(ctx), r.host.config, r.job, func(all []*pipeline.Foreground) error {
		for _, p := range all {
			if err := r.prepare(ctx, p); err != nil {
				return fmt.Errorf("%s: %w", p.Name(), err)
			}
		}
		if r.job.Check || r.terminate {
			return nil
		}
		return r.runAll(ctx, all)
	})
}

// prepare does what the flags ask for before a run, or in place of one.
func (r *runFlags) prepare(ctx context.Context, p *pipeline.Foreground) error {
	order := pipeline.Order{Arguments: pipeline.Arguments{Offsets: r.offsets.asOffsets(), Force: r.force}}
	switch {
	case r.job.Check:
		return printCheck(ctx, p)
	case r.reset:
		order.Verb = pipeline.Reset
	case r.terminate:
		order.Verb = pipeline.Terminate
	case len(r.offsets) > 0:
		order.Verb = pipeline.ResetOffsets
	default:
		return nil
	}
	err := p.Do(ctx, order)
	if err == nil && r.terminate {
		fmt.Printf("%s: terminated\n", p.Name())
	}
	return err
}

func printCheck(ctx context.Context, p *pipeline.Foreground) error {
	routes, err := p.Check(ctx)
	if err != nil {
		return err
	} else if len(routes) == 0 {
		fmt.Printf("%s: both ends answer; the source has no rows yet to learn the columns from\n", p.Name())
	}
	for _, route := range routes {
		s, columns := route.Sink, []string{}
		for _, column := range route.Table.Schema.Columns {
			columns = append(columns, column.String())
		}
		fmt.Printf("%s: %s can go into %s, %s, with %s commits\n  %s\n",
			p.Name(), oneLine(route.Table.String()), s.Plugin.Name, s.Spec.Type, s.Options.Mode, oneLine(strings.Join(columns, ", ")))
	}
	return nil
}

// runAll lets the others go on when one fails.
func (r *runFlags) runAll(ctx context.Context, all []*pipeline.Foreground) error {
	stopShowing := r.screen.Show(all)
	errs := make([]error, len(all))
	var running sync.WaitGroup
	for i, p := range all {
		running.Go(func() {
			if err := p.Run(ctx); err != nil {
				errs[i] = fmt.Errorf("%s: %w", p.Name(), err)
			}
			if errs[i] != nil && len(all) > 1 {
				r.host.config.Log.Error("a pipeline has failed", "error", errs[i])
			}
		})
	}
	running.Wait()
	took := stopShowing()
	for i, p := range all {
		if status := p.Status(); errs[i] == nil || status.Committed > 0 {
			fmt.Println(progress.Summary(status, p.Piped(), took, p.DeadLetters(context.WithoutCancel(ctx))))
		}
	}
	return errors.Join(errs...)
}

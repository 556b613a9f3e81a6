package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file"
	"github.com/sinkhost/sinkhost/host/pipeline/source/kafka"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgcdc"
	"github.com/sinkhost/sinkhost/host/pipeline/source/risingwave"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// Sources lists what pipelines can read.
var Sources = []source.Kind{file.Kind, pgcdc.Kind, kafka.Kind, risingwave.Kind}

// pipelinesOf returns what pipelines on a host are made from.
func pipelinesOf(h *sink.Host) pipeline.Config { return pipeline.Config{Host: h, Sources: Sources} }

// Job is what `sinkhost run` is given: pipelines from files, or else the flags of one.
type Job struct {
	Specs    []spec.Spec
	From, To string
	Set      map[string]string
	Stdin    io.Reader
	// Check says that not even the data folder is to be made.
	Check bool
}

// Modules returns the files that the job names as connectors, and makes it name them by absolute paths.
func (j *Job) Modules() (paths []string, err error) {
	absolute := func(base, connector string) string {
		if !registry.IsPath(connector) || err != nil {
			return connector
		} else if !filepath.IsAbs(connector) {
			connector = filepath.Join(base, connector)
		}
		if connector, err = filepath.Abs(connector); !slices.Contains(paths, connector) {
			paths = append(paths, connector)
		}
		return connector
	}
	j.To = absolute("", j.To)
	for _, s := range j.Specs {
		if connector, has := s.Sink["connector"]; has {
			s.Sink["connector"] = absolute(s.Own[spec.BaseDir], connector)
		}
	}
	return paths, err
}

// Foreground calls use with the job's pipelines, on a host that lasts for the call.
func Foreground(ctx context.Context, config Config, job Job, use func([]*pipeline.Foreground) error) error {
	_, err := os.Stat(journalDir(config.Data))
	if err == nil || !job.Check {
		err = foreground(ctx, config, job, use)
		if !job.Check || !errors.Is(err, journal.ErrLocked) {
			return err
		}
	}
	if config.Data, err = os.MkdirTemp("", "sinkhost-"); err != nil {
		return err
	}
	defer os.RemoveAll(config.Data)
	return foreground(ctx, config, job, use)
}

func foreground(ctx context.Context, config Config, job Job, use func([]*pipeline.Foreground) error) (err error) {
	h, closeHost, err := open(ctx, config, job.Check)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeHost()) }()
	if !job.Check {
		h.Registry.Watch()
		following, stop := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(func() { h.Tenants.Watch(following, h.Registry.Reconsider) })
		defer watching.Wait()
		defer stop()
	}
	owner := h.Tenants.Named(tenant.Default)
	if owner == nil {
		return fmt.Errorf("`sinkhost run` acts as the tenant %q, which --config does not have", tenant.Default)
	}
	if job.From != "" {
		one, err := spec.Catalog{Sources: Sources, Common: sink.HostProperties(abi.Buffer{}), Sink: func(properties map[string]string) (*abi.Manifest, error) {
			plugin, err := h.Find(owner, properties)
			if err != nil {
				return nil, err
			}
			return plugin.Manifest, nil
		}}.FromFlags(job.From, job.To, job.Set)
		if err != nil {
			return err
		}
		job.Specs = append(job.Specs, one)
	}
	var all []*pipeline.Foreground
	names := map[string]bool{}
	for _, s := range job.Specs {
		one, err := pipelinesOf(h).Foreground(owner, s, job.Stdin)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		} else if names[s.Name] {
			return fmt.Errorf("two pipelines have the name %q", s.Name)
		}
		all, names[s.Name] = append(all, one), true
	}
	return use(all)
}

package admin

import (
	"bytes"
	"cmp"
	"io"
	"net/http"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// maxArguments is the largest body of an order to a pipeline.
const maxArguments = 256 << 10

// Pipelines is the answer of GET /v1/pipelines.
type Pipelines struct {
	Pipelines []pipeline.Status `json:"pipelines"`
}

func (a api) pipelines(r *request) error {
	list, err := a.Pipelines.List(r.Context(), r.tenant)
	if err != nil {
		return err
	}
	return reply(r.w, Pipelines{list})
}

func (a api) pipeline(r *request) error { return a.showPipeline(r, r.PathValue("name")) }

func (a api) showPipeline(r *request, name string) error {
	details, err := a.Pipelines.Describe(r.Context(), r.tenant, name)
	if err != nil {
		return err
	}
	return reply(r.w, details)
}

func (a api) apply(r *request) error {
	r.tenant = cmp.Or(r.tenant, tenant.Default)
	owner, err := a.named(r)
	if err != nil {
		return abi.Errorf(abi.InvalidConfig, "%s; name the pipeline's with --tenant", err.Error())
	}
	body, err := r.upTo(spec.MaxSize)
	if err != nil {
		return err
	}
	specs, err := spec.Parse(body)
	if err != nil {
		return err
	} else if len(specs) > 1 {
		return abi.Errorf(abi.InvalidConfig, "a request holds one pipeline, and this has %d", len(specs))
	}
	if r.URL.Query().Get("check") == "true" {
		if err := a.Pipelines.Check(r.Context(), owner, specs[0]); err != nil {
			return err
		}
		return reply(r.w, pipeline.Status{Name: specs[0].Name, Tenant: owner.Name, State: pipeline.Checked})
	}
	if err := a.Pipelines.Apply(r.Context(), owner, specs[0]); err != nil {
		return err
	}
	return a.showPipeline(r, specs[0].Name)
}

func (a api) orderPipeline(verb pipeline.Verb) func(*request) error {
	return func(r *request) error {
		order, name := pipeline.Order{Verb: verb}, r.PathValue("name")
		// It counts against no quota: a tenant whose pipelines have used one up must be able to stop them.
		body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, maxArguments))
		if err != nil {
			err = abi.Errorf(abi.BadData, "the request's body, of at most %d KiB: %w", maxArguments>>10, err)
		}
		if err == nil && len(bytes.TrimSpace(body)) > 0 {
			err = decodeStrictly(body, &order.Arguments)
		}
		if err == nil {
			err = a.Pipelines.Do(r.Context(), r.tenant, name, order)
		}
		if err != nil {
			return err
		} else if verb == pipeline.Terminate {
			return reply(r.w, pipeline.Status{Name: name, Tenant: r.tenant, State: pipeline.Terminated})
		}
		return a.showPipeline(r, name)
	}
}

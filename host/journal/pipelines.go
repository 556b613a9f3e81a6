package journal

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// Pipeline is what the journal knows of a pipeline, but for its positions.
type Pipeline struct {
	// ID is random.
	ID, Tenant, Name string
	// Foreground says that it has no stored definition: it runs while someone runs its file.
	Foreground bool
	// Revision rises with each definition.
	Revision  int64
	Suspended bool
	// Held says that a living host has its lease, and Mine that this is the one.
	Held, Mine bool
	Generation uint64
	// Status is what its holder last reported.
	Status []byte
}

// Pipelines lists the pipelines by name: all, or those of a tenant or of a name, or both.
func (j *Journal) Pipelines(ctx context.Context, tenant, name string) (pipelines []Pipeline, err error) {
	err = j.transact(ctx, func(t *txn) error {
		pipelines = j.pipelines(t, tenant, name)
		return nil
	})
	return pipelines, err
}

func (j *Journal) pipelines(t *txn, tenant, name string) (pipelines []Pipeline) {
	var p Pipeline
	t.each(`SELECT id, tenant, name, definition IS NULL, revision, suspended = 1, coalesce(holder IN `+j.liveHosts()+`, false),
			coalesce(holder = $3, false), generation, status
		FROM sinkhost_pipelines WHERE $1 IN ('', tenant) AND $2 IN ('', name) ORDER BY tenant, name`, args(tenant, name, j.host),
		args(&p.ID, &p.Tenant, &p.Name, &p.Foreground, &p.Revision, &p.Suspended, &p.Held, &p.Mine, &p.Generation, &p.Status),
		func() { pipelines = append(pipelines, p) })
	return pipelines
}

// Define stores a pipeline's definition, and its secrets sealed. The pipeline keeps its positions, if
// it has any. Without a definition it is one of the foreground, which no stored one can become.
func (j *Journal) Define(ctx context.Context, tenant, name string, definition, secrets []byte) (p Pipeline, err error) {
	sealed := []byte{}
	if len(secrets) > 0 {
		if sealed, err = j.seal(secrets, tenant+"/"+name); err != nil {
			return p, err
		}
	}
	err = j.transact(ctx, func(t *txn) error {
		t.exec(`INSERT INTO sinkhost_pipelines (id, tenant, name) VALUES ($1, $2, $3)
			ON CONFLICT (tenant, name) DO UPDATE SET name = excluded.name`, randomid.New(), tenant, name)
		for _, p = range j.pipelines(t, tenant, name) {
			switch {
			case definition == nil && !p.Foreground:
				return abi.Errorf(abi.TargetMismatch, "this journal has a pipeline %q that `sinkhost serve` runs; choose another name or --data, or terminate that", name)
			case definition != nil && p.Foreground && p.Held:
				return abi.Errorf(abi.TargetMismatch, "`sinkhost run` is running a pipeline %q on this journal; stop that first", name)
			case definition != nil:
				p.Foreground, p.Revision = false, p.Revision+1
				t.exec(`UPDATE sinkhost_pipelines SET definition = $2, secrets = $3, revision = $4 WHERE id = $1`, p.ID, definition, sealed, p.Revision)
			}
		}
		return nil
	})
	return p, err
}

// Definition returns what Define last stored. Secrets is to be called only by who needs them.
func (j *Journal) Definition(ctx context.Context, p Pipeline) (definition []byte, secrets func() ([]byte, error), err error) {
	var sealed []byte
	err = j.transact(ctx, func(t *txn) error {
		if !t.one(`SELECT definition, secrets FROM sinkhost_pipelines WHERE id = $1`, args(p.ID), &definition, &sealed) {
			return ErrLeaseLost
		}
		return nil
	})
	return definition, func() ([]byte, error) {
		if len(sealed) == 0 {
			return nil, nil
		}
		return j.unseal(sealed, p.Tenant+"/"+p.Name)
	}, err
}

// Lease is one host's hold on a pipeline. It ends when the host is taken for dead; no guarantee rests
// on that, since whatever a lease changes is refused once there is a later generation.
type Lease struct {
	// Generation rises with every claim.
	Generation uint64
	pipeline   string
	journal    *Journal
}

// ErrLeaseLost is in the chain of the error for a lease that is no longer the latest.
var ErrLeaseLost = abi.Errorf(abi.Fenced, "another host has taken the pipeline over, or it was terminated")

// Claim takes a pipeline's lease under a new generation, unless another living host has it. Then it
// fails with ErrLeaseLost.
func (j *Journal) Claim(ctx context.Context, pipeline string) (*Lease, error) {
	l := &Lease{pipeline: pipeline, journal: j}
	return l, j.transact(ctx, func(t *txn) error {
		if !t.one(`UPDATE sinkhost_pipelines SET holder = $2, generation = generation + 1
			WHERE id = $1 AND (holder IS NULL OR holder = $2 OR holder NOT IN `+j.liveHosts()+`) RETURNING generation`,
			args(pipeline, j.host), &l.Generation) {
			return ErrLeaseLost
		}
		return nil
	})
}

// transact runs work with the pipeline's row locked, if the lease still stands.
func (l *Lease) transact(ctx context.Context, work func(t *txn) error) error {
	return l.journal.transact(ctx, func(t *txn) error {
		if !t.one(`SELECT 1 FROM sinkhost_pipelines WHERE id = $1 AND generation = $2`+l.journal.dialect.lockRow,
			args(l.pipeline, int64(l.Generation)), new(int)) {
			return ErrLeaseLost
		}
		return work(t)
	})
}

func (l *Lease) set(ctx context.Context, column string, value any) error {
	return l.transact(ctx, func(t *txn) error {
		t.exec(`UPDATE sinkhost_pipelines SET `+column+` = $2 WHERE id = $1`, l.pipeline, value)
		return nil
	})
}

// Suspend records whether the pipeline is to stand still.
func (l *Lease) Suspend(ctx context.Context, suspended bool) error {
	return l.set(ctx, "suspended", flag(suspended))
}

// Report leaves a status for other hosts to show.
func (l *Lease) Report(ctx context.Context, status []byte) error { return l.set(ctx, "status", status) }

// Release lets another host claim the pipeline at once.
func (l *Lease) Release(ctx context.Context) error { return l.set(ctx, "holder", nil) }

// Remove forgets the pipeline and its positions.
func (l *Lease) Remove(ctx context.Context) error {
	return l.transact(ctx, func(t *txn) error {
		t.exec(`DELETE FROM sinkhost_pipelines WHERE id = $1`, l.pipeline)
		return nil
	})
}

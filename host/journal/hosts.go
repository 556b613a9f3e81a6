package journal

import (
	"context"
	"math"
	"time"
)

// lease is how long after its last sign of life a host is taken for dead. No guarantee rests on it:
// a host wrongly taken for dead loses its open epochs and writes them again.
const lease = 10 * time.Second

// join enters this host in the journal, and keeps its lease fresh if the journal is shared.
func (j *Journal) join(ctx context.Context) error {
	err := j.transact(ctx, func(t *txn) error {
		if !j.dialect.shared {
			t.exec(`DELETE FROM sinkhost_hosts`)
			t.exec(`INSERT INTO sinkhost_hosts VALUES ($1, $2)`, j.host, int64(math.MaxInt64))
			return nil
		}
		t.exec(`DELETE FROM sinkhost_hosts WHERE id = $1 OR alive_until < `+j.dialect.now, j.lock.previous)
		j.renew(t)
		return nil
	})
	if err != nil {
		return err
	}
	j.lock.sign(j.host)
	if j.dialect.shared {
		leaseCtx, stop := context.WithCancel(context.Background())
		j.stopLease = stop
		j.leasing.Go(func() { j.keepLease(leaseCtx) })
	}
	return nil
}

func (j *Journal) renew(t *txn) {
	t.exec(`INSERT INTO sinkhost_hosts VALUES ($1, `+j.dialect.now+` + $2)
		ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until`, j.host, lease.Milliseconds())
}

func (j *Journal) keepLease(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lease / 5):
		}
		err := j.transact(ctx, func(t *txn) error {
			j.renew(t)
			return nil
		})
		if err != nil && ctx.Err() == nil {
			j.log.Warn("cannot renew this host's lease", "error", err)
		}
	}
}

// liveHosts is a subquery.
func (j *Journal) liveHosts() string {
	return `(SELECT id FROM sinkhost_hosts WHERE alive_until > ` + j.dialect.now + `)`
}

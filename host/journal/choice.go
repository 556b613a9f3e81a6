package journal

import "context"

// Choice is what a sink has found out about the versions of its connector.
type Choice struct {
	// Module is the digest of the version that last served the sink well. It may be empty.
	Module string `json:"module,omitempty"`
	// Rejection has no digest unless the sink has gone back from a version.
	Rejection Rejection `json:"went_back_from,omitzero"`
}

// Rejection is a version that failed a sink. It holds until that version arrives again, or is pardoned.
type Rejection struct {
	Digest   string `json:"sha256"`
	Position int64  `json:"-"`
	Reason   string `json:"reason"`
	// By describes the stream that it failed.
	By string `json:"-"`
}

const choiceColumns = `module, rejected, rejected_position, rejection, rejected_by`

// columns is where to scan choiceColumns.
func (c *Choice) columns() []any {
	return args(&c.Module, &c.Rejection.Digest, &c.Rejection.Position, &c.Rejection.Reason, &c.Rejection.By)
}

// Choice reads the sink's choice.
func (tl *Timeline) Choice(ctx context.Context) (choice Choice, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		if !t.one(`SELECT `+choiceColumns+` FROM sinkhost_sinks WHERE timeline = $1`, args(tl.ID), choice.columns()...) {
			return errForgotten
		}
		return nil
	})
	return choice, err
}

// ModuleOf returns Choice.Module of a sink that may not be in the journal.
func (j *Journal) ModuleOf(ctx context.Context, sink Identity) (module string, err error) {
	err = j.transact(ctx, func(t *txn) error {
		t.one(`SELECT module FROM sinkhost_sinks WHERE tenant = $1 AND db_name = $2 AND sink_name = $3 AND sink_id = $4 AND feed = 0`,
			args(sink.Tenant, sink.Database, sink.Name, int64(sink.ID)), &module)
		return nil
	})
	return module, err
}

// Accept records that a version, at its position in the catalog, has served the sink. It does not
// overrule another stream that the same version has failed.
func (tl *Timeline) Accept(ctx context.Context, digest string, position int64) error {
	return tl.journal.exec(ctx, `UPDATE sinkhost_sinks SET module = $2, rejected = '', rejection = ''
		WHERE timeline = $1 AND module <> $2 AND NOT (rejected = $2 AND rejected_position = $3)`, tl.ID, digest, position)
}

// Pardon lets the version that failed the sink try again.
func (tl *Timeline) Pardon(ctx context.Context) error {
	return tl.journal.exec(ctx, `UPDATE sinkhost_sinks SET rejected = '', rejection = '' WHERE timeline = $1`, tl.ID)
}

// Reject sends all of the sink's streams back to the module, and reports whether that is news.
func (tl *Timeline) Reject(ctx context.Context, rejection Rejection, module string) (news bool, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		if news = t.exec(`UPDATE sinkhost_sinks SET module = $2, rejected = $3, rejected_position = $4, rejection = $5, rejected_by = $6
			WHERE timeline = $1 AND NOT (rejected = $3 AND rejected_position = $4)`,
			tl.ID, module, rejection.Digest, rejection.Position, []byte(rejection.Reason), rejection.By) > 0; news {
			revise(t)
		}
		return nil
	})
	return news, err
}

package journal

import (
	"context"
	"fmt"
	"strings"
)

// migrations takes the schema from each version to the next, in SQL that both databases run. A
// released migration is never changed.
var migrations = []string{`
CREATE TABLE sinkhost_hosts (
	id          TEXT PRIMARY KEY,
	alive_until BIGINT NOT NULL
);
CREATE TABLE sinkhost_sinks (
	timeline       TEXT PRIMARY KEY,
	tenant         TEXT NOT NULL,
	db_name        TEXT NOT NULL,
	sink_name      TEXT NOT NULL,
	sink_id        BIGINT NOT NULL,
	feed           INTEGER NOT NULL,           -- 1 on the side timeline that feeds dead letters back
	definition     BYTEA NOT NULL,             -- without secrets
	generation     BIGINT NOT NULL DEFAULT 0,
	coordinator    TEXT,                       -- the host that has that generation's stream open
	last_committed BIGINT,
	commits        BIGINT NOT NULL DEFAULT 0,
	module         TEXT NOT NULL DEFAULT '',   -- the digest that last served it well
	rejected       TEXT NOT NULL DEFAULT '',   -- a digest that failed it
	rejected_position BIGINT NOT NULL DEFAULT 0,
	rejected_by    TEXT NOT NULL DEFAULT '',
	rejection      BYTEA NOT NULL DEFAULT '',
	UNIQUE (tenant, db_name, sink_name, sink_id, feed)
);
CREATE TABLE sinkhost_stages (
	id           TEXT PRIMARY KEY,
	timeline     TEXT NOT NULL REFERENCES sinkhost_sinks ON DELETE CASCADE,
	epoch        BIGINT NOT NULL,
	mode         TEXT NOT NULL,
	state        TEXT NOT NULL,
	writer       TEXT,                         -- the host that may still write to it
	row_count    BIGINT NOT NULL DEFAULT 0,
	metadata     BYTEA,
	module       TEXT NOT NULL,                -- the digest that staged it
	formats      TEXT NOT NULL,                -- JSON: that module's name and staging formats
	commit_epoch BIGINT,
	settled      BIGINT,                       -- the sink's commits when nothing was left to do
	changed_at   BIGINT NOT NULL
);
-- Writers may run thousands of epochs ahead, and no step of an epoch should have to read them all.
CREATE INDEX sinkhost_stages_state ON sinkhost_stages (timeline, settled, state, epoch);
CREATE INDEX sinkhost_stages_formats ON sinkhost_stages (timeline, settled, formats);
CREATE TABLE sinkhost_commits (
	timeline   TEXT NOT NULL REFERENCES sinkhost_sinks ON DELETE CASCADE,
	number     BIGINT NOT NULL,
	epoch      BIGINT NOT NULL,
	state      TEXT NOT NULL,
	failure    BYTEA,                          -- why the latest attempt failed
	changed_at BIGINT NOT NULL,
	PRIMARY KEY (timeline, number)
);
CREATE TABLE sinkhost_dead_letters (
	id       TEXT PRIMARY KEY,
	timeline TEXT NOT NULL REFERENCES sinkhost_sinks ON DELETE CASCADE,
	kept     INTEGER NOT NULL,                 -- 0 until the stage or attempt has committed
	origin   TEXT NOT NULL,                    -- the stage or the commit attempt that rejected the row
	at_commit INTEGER NOT NULL,
	epoch    BIGINT NOT NULL,
	position BIGINT NOT NULL,
	fed_by   TEXT,                             -- the stage that is feeding it back
	letter   BYTEA NOT NULL
);
CREATE INDEX sinkhost_dead_letters_order ON sinkhost_dead_letters (timeline, kept, epoch, position, id);
CREATE INDEX sinkhost_dead_letters_fed ON sinkhost_dead_letters (fed_by) WHERE fed_by IS NOT NULL;
CREATE TABLE sinkhost_catalog (revision BIGINT NOT NULL);
INSERT INTO sinkhost_catalog VALUES (0);
CREATE TABLE sinkhost_versions (
	scope      TEXT NOT NULL,                  -- a tenant, or empty for all
	digest     TEXT NOT NULL,
	name       TEXT NOT NULL,
	position   BIGINT NOT NULL,
	state      TEXT NOT NULL,
	path       BYTEA,
	size       BIGINT NOT NULL,
	manifest   BYTEA NOT NULL,
	arrived_at BIGINT NOT NULL,
	PRIMARY KEY (scope, digest)
);
CREATE TABLE sinkhost_modules (
	digest TEXT PRIMARY KEY,
	wasm   BYTEA                               -- NULL where it is a file beside the journal
)
`, `
CREATE TABLE sinkhost_pipelines (
	id         TEXT PRIMARY KEY,
	tenant     TEXT NOT NULL,
	name       TEXT NOT NULL,
	definition BYTEA,                          -- without secrets; NULL if it runs in the foreground
	secrets    BYTEA,                          -- sealed
	revision   BIGINT NOT NULL DEFAULT 0,
	suspended  INTEGER NOT NULL DEFAULT 0,
	holder     TEXT,                           -- the host that has its lease
	generation BIGINT NOT NULL DEFAULT 0,
	prepared   BYTEA,                          -- JSON: a checkpoint that its sinks are yet to commit
	status     BYTEA,
	UNIQUE (tenant, name)
);
CREATE TABLE sinkhost_positions (
	pipeline TEXT NOT NULL REFERENCES sinkhost_pipelines ON DELETE CASCADE,
	name     TEXT NOT NULL,
	value    TEXT NOT NULL,
	PRIMARY KEY (pipeline, name)
);
CREATE TABLE sinkhost_mail (
	id       TEXT PRIMARY KEY,
	pipeline TEXT NOT NULL,
	body     BYTEA NOT NULL,
	taken    INTEGER NOT NULL DEFAULT 0,
	answer   BYTEA,
	sent_at  BIGINT NOT NULL
)
`, `
-- Keys, with spaces between.
ALTER TABLE sinkhost_versions ADD COLUMN signers TEXT NOT NULL DEFAULT ''
`}

func (j *Journal) migrate(ctx context.Context) error {
	return j.transact(ctx, func(t *txn) error {
		if j.dialect.lockSchema != "" {
			t.exec(j.dialect.lockSchema)
		}
		t.exec(`CREATE TABLE IF NOT EXISTS sinkhost_migrations (version INTEGER PRIMARY KEY)`)
		var version int
		t.one(`SELECT coalesce(max(version), 0) FROM sinkhost_migrations`, nil, &version)
		if version > len(migrations) {
			return fmt.Errorf("the journal has schema version %d, and this sinkhost knows up to %d; run a newer sinkhost", version, len(migrations))
		}
		for i, migration := range migrations[version:] {
			for statement := range strings.SplitSeq(migration, ";\n") {
				t.exec(statement)
			}
			t.exec(`INSERT INTO sinkhost_migrations VALUES ($1)`, version+i+1)
		}
		return nil
	})
}

package journal

import (
	"context"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/host/trust"
)

// VersionState says how a version of a connector came to be in the catalog.
type VersionState string

// The states of a version.
const (
	// FromFile: a host found it in a folder.
	FromFile VersionState = "file"
	// Ordered: it was pushed or rolled back to, and so is for every host.
	Ordered VersionState = "ordered"
	// Withdrawn: it was rolled back from.
	Withdrawn VersionState = "withdrawn"
	// Removed: it stays only while a sink or a stage refers to it.
	Removed VersionState = "removed"
)

// Version is one module in the catalog.
type Version struct {
	// Scope is the tenant that it is for. It is empty for all.
	Scope, Digest string
	Name          string
	// Position rises with each arrival.
	Position int64
	State    VersionState
	// Path is the file that it was found in, if any.
	Path     string
	Size     int64
	Manifest []byte
	// Signers are the keys whose signatures it has.
	Signers []trust.Key
	Arrived time.Time
	// Stored says that the journal has its bytes.
	Stored bool
}

// Revision changes with the catalog, and whenever a sink goes back to an earlier version.
func (j *Journal) Revision(ctx context.Context) (revision int64, err error) {
	err = j.transact(ctx, func(t *txn) error {
		t.one(`SELECT revision FROM sinkhost_catalog`, nil, &revision)
		return nil
	})
	return revision, err
}

// Shared reports whether other hosts can change the journal.
func (j *Journal) Shared() bool { return j.dialect.shared }

// Versions lists the catalog, latest first. The list is at least as new as the revision.
func (j *Journal) Versions(ctx context.Context) (versions []Version, revision int64, err error) {
	err = j.transact(ctx, func(t *txn) error {
		t.one(`SELECT revision FROM sinkhost_catalog`, nil, &revision)
		versions = listVersions(t)
		return nil
	})
	return versions, revision, err
}

func listVersions(t *txn) (versions []Version) {
	var v Version
	var path []byte
	var arrived int64
	var signers string
	t.each(`SELECT scope, digest, name, position, state, path, size, manifest, signers, arrived_at, digest IN (SELECT digest FROM sinkhost_modules)
		FROM sinkhost_versions ORDER BY position DESC, digest`,
		nil, args(&v.Scope, &v.Digest, &v.Name, &v.Position, &v.State, &path, &v.Size, &v.Manifest, &signers, &arrived, &v.Stored), func() {
			v.Path, v.Arrived, v.Signers = string(path), time.UnixMilli(arrived).UTC(), nil
			for key := range strings.FieldsSeq(signers) {
				v.Signers = append(v.Signers, trust.Key(key))
			}
			versions = append(versions, v)
		})
	return versions
}

// revise locks the catalog until the transaction ends, and returns its new revision.
func revise(t *txn) (revision int64) {
	t.one(`UPDATE sinkhost_catalog SET revision = revision + 1 RETURNING revision`, nil, &revision)
	return revision
}

// Catalog is a transaction on the catalog, which no other host changes meanwhile.
type Catalog struct {
	// Versions is how the catalog was at the start, latest first.
	Versions []Version
	journal  *Journal
	t        *txn
	dropped  []string
}

// Amend commits what change does, unless that returns an error.
func (j *Journal) Amend(ctx context.Context, change func(*Catalog) error) error {
	j.modules.Lock()
	defer j.modules.Unlock()
	return j.amend(ctx, change)
}

func (j *Journal) amend(ctx context.Context, change func(*Catalog) error) error {
	c := &Catalog{journal: j}
	err := j.transact(ctx, func(t *txn) error {
		revise(t)
		c.t, c.Versions = t, listVersions(t)
		return change(c)
	})
	if err == nil {
		j.removeModuleFiles(c.dropped)
	}
	return err
}

// Arrive enters a version, or moves it, above all others.
func (c *Catalog) Arrive(v Version) {
	v.Position = revise(c.t)
	c.insert(v, `UPDATE SET position = excluded.position, state = excluded.state, path = excluded.path, signers = excluded.signers, arrived_at = excluded.arrived_at`)
}

func (c *Catalog) insert(v Version, onConflict string) {
	var signers []string
	for _, key := range v.Signers {
		signers = append(signers, string(key))
	}
	c.t.exec(`INSERT INTO sinkhost_versions (scope, digest, name, position, state, path, size, manifest, signers, arrived_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, `+c.journal.dialect.now+`) ON CONFLICT (scope, digest) DO `+onConflict,
		v.Scope, v.Digest, v.Name, v.Position, string(v.State), []byte(v.Path), v.Size, v.Manifest, strings.Join(signers, " "))
}

// SetState leaves the version where it is.
func (c *Catalog) SetState(v Version, state VersionState) {
	c.t.exec(`UPDATE sinkhost_versions SET state = $3 WHERE scope = $1 AND digest = $2`, v.Scope, v.Digest, string(state))
}

// Drop takes a version out, and its bytes unless another scope has them too.
func (c *Catalog) Drop(v Version) {
	c.t.exec(`DELETE FROM sinkhost_versions WHERE scope = $1 AND digest = $2`, v.Scope, v.Digest)
	if c.t.exec(`DELETE FROM sinkhost_modules WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM sinkhost_versions WHERE digest = $1)`, v.Digest) > 0 {
		c.dropped = append(c.dropped, v.Digest)
	}
}

// Use is a tenant's use of a module.
type Use struct{ Tenant, Digest string }

// Uses lists the modules that a sink has last run well, or that staged something which is still there.
func (j *Journal) Uses(ctx context.Context) (uses []Use, err error) {
	err = j.transact(ctx, func(t *txn) error {
		var use Use
		t.each(`SELECT tenant, module FROM sinkhost_sinks WHERE module <> '' UNION
			SELECT s.tenant, g.module FROM sinkhost_sinks s JOIN sinkhost_stages g ON g.timeline = s.timeline AND g.settled IS NULL`,
			nil, args(&use.Tenant, &use.Digest), func() { uses = append(uses, use) })
		return nil
	})
	return uses, err
}

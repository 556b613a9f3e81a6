package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A shared journal holds the bytes of modules in a table. SQLite has them as files beside it: its one
// connection would hold every stream up while it wrote them, and every start while it checked them.

func (j *Journal) modulePath(digest string) string {
	return filepath.Join(j.dir, "modules", digest+".wasm")
}

// Store keeps a version's bytes. A version that the catalog lacks is entered below all others.
func (c *Catalog) Store(v Version, bytes Bytes) {
	v.Position = 0
	c.insert(v, `NOTHING`)
	if !c.t.one(`SELECT 1 FROM sinkhost_modules WHERE digest = $1`, args(v.Digest), new(int)) {
		c.t.exec(`INSERT INTO sinkhost_modules VALUES ($1, $2)`, v.Digest, bytes.inTable)
	}
}

// Bytes is a module that is ready for Catalog.Store.
type Bytes struct{ inTable []byte }

// AmendWith is Amend for a change that stores a module.
func (j *Journal) AmendWith(ctx context.Context, digest string, wasm []byte, change func(*Catalog, Bytes) error) error {
	if j.dialect.shared {
		return j.Amend(ctx, func(c *Catalog) error { return change(c, Bytes{wasm}) })
	}
	j.modules.Lock()
	defer j.modules.Unlock()
	if err := writeDurably(j.modulePath(digest), wasm); err != nil {
		return fmt.Errorf("storing a module: %w", err)
	}
	known := true
	err := j.amend(ctx, func(c *Catalog) error {
		known = c.t.one(`SELECT 1 FROM sinkhost_modules WHERE digest = $1`, args(digest), new(int)) || c.t.err != nil
		return change(c, Bytes{})
	})
	if err != nil && !known {
		j.removeModuleFiles([]string{digest})
	}
	return err
}

func writeDurably(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	partial := filepath.Join(dir, "partial") // so a crash leaves at most one
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(partial)
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(partial, path), syncFolder(dir), syncFolder(filepath.Dir(dir)))
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (j *Journal) removeModuleFiles(digests []string) {
	for _, digest := range digests {
		_ = os.Remove(j.modulePath(digest)) // a shared journal has none
	}
}

// Module returns the bytes that were stored under a digest.
func (j *Journal) Module(ctx context.Context, digest string) (wasm []byte, err error) {
	if !j.dialect.shared {
		return os.ReadFile(j.modulePath(digest))
	}
	err = j.transact(ctx, func(t *txn) error {
		if !t.one(`SELECT wasm FROM sinkhost_modules WHERE digest = $1`, args(digest), &wasm) {
			return errors.New("the journal does not have its bytes")
		}
		return nil
	})
	return wasm, err
}

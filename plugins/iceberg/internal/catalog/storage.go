package catalog

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/sdk"
)

// storage keeps a table's metadata in numbered files. The one with the highest number is current, and whoever
// makes the next has committed. The hint saves a listing, and is all that some readers look at.
type storage struct {
	files            store.Store
	location, folder string
	// known is the latest version that was read or written.
	known *version
	text  []byte
}

// NewStorage returns the catalog of a table in the warehouse's folder.
func NewStorage(files store.Store, warehouse string, name Name) (Catalog, error) {
	location := strings.TrimRight(warehouse, "/")
	for _, part := range append(slices.Clip(name.Namespace), name.Table) {
		if strings.Contains(part, "/") {
			return nil, abi.Errorf(abi.InvalidConfig, "the name %q is to be that of a folder, and so cannot hold a slash", part)
		}
		location += "/" + part
	}
	if !strings.HasPrefix(location, "/") && strings.ContainsAny(location, "?#") {
		return nil, abi.Errorf(abi.InvalidConfig, "the table's location %q cannot hold ? or #, since Iceberg's libraries end a URL there", location)
	}
	return &storage{files: files, location: location, folder: location + "/metadata"}, nil
}

func (s *storage) Close() {}

func (s *storage) Load(ctx context.Context, _ bool) (*table.Metadata, error) {
	for tries := 1; ; tries++ {
		err := s.refresh(ctx)
		if err == nil {
			return s.known.metadata, nil
		} else if s.known = nil; !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if tries == 5 { // each time, it was cleaned up after newer ones had come
			return nil, abi.Errorf(abi.Retryable, "the table's newest metadata keeps vanishing: %w", err)
		}
	}
}

func (s *storage) Create(ctx context.Context, definition *table.Definition) error {
	if _, set := definition.Properties["write.metadata.path"]; set {
		return abi.Errorf(abi.InvalidConfig, "a table of a storage catalog cannot have the property write.metadata.path")
	}
	// Each version holds the whole list of snapshots, so keeping all would take room by the square of their number.
	if _, set := definition.Properties[cleanUpProperty]; !set {
		definition.Properties[cleanUpProperty] = "true"
	}
	first, err := table.Parse(definition.First(s.location))
	if err != nil {
		return err
	}
	s.known = nil
	if err = s.put(ctx, first, 1); errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

const cleanUpProperty = "write.metadata.delete-after-commit.enabled"

func (s *storage) Commit(ctx context.Context, base *table.Metadata, change *table.Change) error {
	if s.known == nil || s.known.metadata != base {
		return ErrConflict
	}
	next, unlisted := base.Apply(change, s.folder+"/"+s.known.name)
	if err := s.put(ctx, next, s.known.number+1); err != nil {
		return err
	}
	if !next.Flag(cleanUpProperty, false) {
		return nil
	}
	// A log that was copied or registered from elsewhere names files that are not this table's.
	for _, file := range unlisted {
		if name := path.Base(file); numberOf(name) > 0 && numberOf(name) < s.known.number {
			if err := s.files.Remove(ctx, s.folder+"/"+name); err != nil {
				slog.Warn("cannot remove old table metadata", "error", err)
				break
			}
		}
	}
	return nil
}

// put makes the version that follows s.known.
func (s *storage) put(ctx context.Context, next *table.Metadata, number int) (err error) {
	s.text = next.AppendJSON(s.text[:0])
	data, ending := s.text, endings[0]
	if strings.EqualFold(next.Properties["write.metadata.compression-codec"], "gzip") {
		ending = endings[1]
		if data, err = sdk.Compress(nil, abi.Gzip, data); err != nil {
			return err
		}
	}
	made := newVersion(number, "v"+strconv.Itoa(number)+ending, data, next)
	if err := s.files.PutNew(ctx, s.folder+"/"+made.name, data); errors.Is(err, fs.ErrExist) {
		return ErrConflict
	} else if err != nil {
		return err
	}
	base := s.known
	s.known = nil
	if err := s.confirm(ctx, base, made); err != nil {
		return unsure(err)
	}
	s.known, made.own = made, base == nil || base.own
	return unsure(s.Announce(ctx))
}

func unsure(err error) error {
	if abi.KindOf(err) == abi.Retryable {
		return abi.Errorf(abi.OutcomeUnknown, "%w", err)
	}
	return err
}

// confirm makes sure that a version's number was free because it is the next. It is free too once others have
// taken it, gone on and cleaned it up, or have dropped the table. Its base is then gone as well, and the hint has moved.
func (s *storage) confirm(ctx context.Context, base, made *version) error {
	intact := true
	if base != nil {
		hint, err := s.hint(ctx)
		if err == nil {
			intact, err = s.unchanged(ctx, base)
		}
		if err != nil || intact && hint == base.number {
			return err
		}
	}
	listed, err := s.list(ctx)
	if err != nil {
		return err
	}
	// From a version that counts, the numbers go on without a gap, and the next has its base's table.
	at := slices.Index(listed, made.name)
	switch last := at == len(listed)-1; {
	case at >= 0 && last && intact:
		return nil
	case at >= 0 && (last || numberOf(listed[at+1]) > made.number+1):
		if err := s.files.Remove(ctx, s.folder+"/"+made.name); err != nil {
			return err
		}
	}
	return ErrConflict
}

// Announce goes on until the hint is the latest: a slow writer's may replace that of a later commit.
func (s *storage) Announce(ctx context.Context) error {
	if !s.known.own {
		// Hadoop would find its checksum of the hint wrong.
		if err := s.files.Remove(ctx, s.folder+"/."+hintName+".crc"); err != nil {
			return err
		}
	}
	for number := s.known.number; ; {
		if err := s.files.Put(ctx, s.folder+"/"+hintName, []byte(strconv.Itoa(number))); err != nil {
			return err
		}
		later, err := s.follow(ctx, number)
		if err == nil && later == "" {
			later, err = s.beyondGap(ctx, number)
		}
		if err != nil || later == "" {
			s.known.own, s.known.sure = true, time.Now()
			return err
		}
		number = numberOf(later)
	}
}

// beyondGap returns the latest version if those right after a number have been cleaned up, or "". The known one
// has then gone before them, unless its removal failed, so after a pause only a listing can tell.
func (s *storage) beyondGap(ctx context.Context, number int) (string, error) {
	if time.Since(s.known.sure) < time.Second {
		if _, err := s.files.Size(ctx, s.folder+"/"+s.known.name); !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	listed, err := s.list(ctx)
	if err != nil || len(listed) == 0 || numberOf(listed[len(listed)-1]) <= number {
		return "", err
	}
	return listed[len(listed)-1], nil
}

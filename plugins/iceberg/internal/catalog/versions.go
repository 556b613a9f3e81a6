package catalog

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

const hintName = "version-hint.text"

// endings follow the number in the name of a version: the plain one, and those of gzip now and in early releases.
var endings = []string{".metadata.json", ".gz.metadata.json", ".metadata.json.gz"}

// trust is for how long the numbers after a known version are taken to have no gap. Later, a listing is cheap beside the wait.
const trust = time.Minute

// version is one metadata file.
type version struct {
	number   int
	name     string
	metadata *table.Metadata
	// start and size tell it from a file of the same name in a table that was made again. Writers put the UUID early.
	start []byte
	size  int64
	// sure is when it was last known to be the latest. own says that no other program has written the hint since we did.
	sure time.Time
	own  bool
}

func newVersion(number int, name string, data []byte, metadata *table.Metadata) *version {
	return &version{number: number, name: name, metadata: metadata, start: bytes.Clone(data[:min(len(data), 2048)]), size: int64(len(data)), sure: time.Now()}
}

// numberOf returns 0 for a name that is no version's.
func numberOf(name string) int {
	digits, ending, _ := strings.Cut(strings.TrimPrefix(name, "v"), ".")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || name != "v"+strconv.Itoa(number)+"."+ending || !slices.Contains(endings, "."+ending) {
		return 0
	}
	return number
}

// refresh makes s.known the latest version. It reads none that it has, and lists only when in doubt.
func (s *storage) refresh(ctx context.Context) error {
	name, err := s.guess(ctx)
	if err != nil {
		return err
	} else if name == "" {
		listed, err := s.list(ctx)
		if err != nil {
			return err
		} else if len(listed) == 0 {
			return s.explainAbsence(ctx)
		}
		name = listed[len(listed)-1]
	}
	if s.known != nil && name == s.known.name {
		if same, err := s.unchanged(ctx, s.known); same || err != nil {
			s.known.sure = time.Now()
			return err
		}
	}
	data, err := s.files.Get(ctx, s.folder+"/"+name)
	if err != nil {
		return err
	}
	text := data
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		if text, err = gunzip(data); err != nil {
			return abi.Errorf(abi.TargetMismatch, "%s/%s is damaged: %w", s.folder, name, err)
		}
	}
	metadata, err := table.Parse(text)
	if err != nil {
		return abi.Errorf(abi.TargetMismatch, "%s/%s: %w", s.folder, name, err)
	}
	s.known = newVersion(numberOf(name), name, data, metadata)
	return nil
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// explainAbsence keeps a second table from being made in the folder of one that another catalog has.
func (s *storage) explainAbsence(ctx context.Context) error {
	entries, err := s.files.List(ctx, s.folder, "")
	for _, entry := range entries {
		if strings.Contains(entry.Name, endings[0]) && numberOf(entry.Name) == 0 && entry.Name[0] >= '0' && entry.Name[0] <= '9' && strings.Index(entry.Name, "-") == 5 {
			return abi.Errorf(abi.TargetMismatch, "the table in %s belongs to another kind of catalog, since it has the file %s; write through that catalog", s.location, entry.Name)
		}
	}
	return cmp.Or(err, ErrMissing)
}

// guess returns the name of the latest version, or "" if only a listing can tell.
func (s *storage) guess(ctx context.Context) (string, error) {
	if s.known == nil || time.Since(s.known.sure) > trust {
		return "", nil
	}
	hint, err := s.hint(ctx)
	switch {
	case err != nil || hint < s.known.number:
		return "", err
	case hint > s.known.number:
		return s.follow(ctx, hint-1)
	}
	later, err := s.follow(ctx, hint)
	return cmp.Or(later, s.known.name), err
}

// hint returns 0 for one that is missing or is being written.
func (s *storage) hint(ctx context.Context) (int, error) {
	text, err := s.files.Get(ctx, s.folder+"/"+hintName)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return number, err
}

// follow returns the name of the last version in the unbroken run after a number, or "".
func (s *storage) follow(ctx context.Context, number int) (last string, err error) {
	for i := 0; i < len(endings); i++ {
		name := "v" + strconv.Itoa(number+1) + endings[i]
		if _, err := s.files.Size(ctx, s.folder+"/"+name); err == nil {
			last, number, i = name, number+1, -1
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return last, nil
}

// list returns the names of the versions, by number.
func (s *storage) list(ctx context.Context) (names []string, err error) {
	entries, err := s.files.List(ctx, s.folder, "v")
	for _, entry := range entries {
		if numberOf(entry.Name) > 0 {
			names = append(names, entry.Name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return numberOf(a) - numberOf(b) })
	return names, err
}

func (s *storage) unchanged(ctx context.Context, v *version) (bool, error) {
	file, err := s.files.Open(ctx, s.folder+"/"+v.name)
	same := false
	if err == nil {
		defer file.Close()
		if start := make([]byte, len(v.start)); file.Size() == v.size {
			_, err = io.ReadFull(io.NewSectionReader(file, 0, v.size), start)
			same = bytes.Equal(start, v.start)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return same, err
}

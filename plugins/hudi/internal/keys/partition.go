package keys

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	// defaultPartition holds NULLs and empty strings.
	defaultPartition = "__HIVE_DEFAULT_PARTITION__"
	// A name in a file system has at most 255 bytes. A key of S3 has 1,024, of which the table's own path and
	// a file's name need some.
	maxFolderName = 255
	maxPath       = 700
)

// AppendPartition appends the row's folder within the table, which is empty in a table without partitions.
func (s *Speller) AppendPartition(dst []byte, row batch.Row) ([]byte, *Fault) {
	first := len(dst)
	for i := range s.partition {
		p := &s.partition[i]
		if i > 0 {
			dst = append(dst, '/')
		}
		start := len(dst)
		if s.layout.HiveStyle {
			dst = append(append(dst, p.name...), '=')
		}
		s.value = s.value[:0]
		if column := row.Batch.Column(p.column); !column.IsNull(row.Index) {
			s.value = p.spell(s.value, column, row.Index)
		}
		switch hidden := !s.layout.HiveStyle && isHidden(s.value); {
		case len(s.value) == 0:
			dst = append(dst, defaultPartition...)
		case s.layout.Escaped:
			dst = appendEscaped(dst, s.value, hidden)
		case hidden || bytes.ContainsFunc(s.value, func(r rune) bool { return r == '/' || r == '\\' || r < ' ' || r == 0x7f }):
			return dst, &Fault{p.sent, errors.New("the value cannot be a folder's name, and the table does not escape its partition paths")}
		default:
			dst = append(dst, s.value...)
		}
		if len(dst)-start > maxFolderName || len(dst)-first > maxPath {
			return dst, &Fault{p.sent, fmt.Errorf("a partition's folder has a name of at most %d bytes, and a path of at most %d", maxFolderName, maxPath)}
		}
	}
	return dst, nil
}

// isHidden reports whether a folder of that name is no folder, or one that some reader passes over:
// hudi-rs takes "metadata" for Iceberg's.
func isHidden(name []byte) bool {
	return len(name) > 0 && (name[0] == '.' || name[0] == '_' && string(name) != defaultPartition) || string(name) == "metadata"
}

// Unhidden returns a partition as Hudi's own writers spell it, which do not escape the start of a hidden name.
func (l Layout) Unhidden(partition string) string {
	if l.HiveStyle || !l.Escaped {
		return partition
	}
	return unhider.Replace("/" + partition)[1:]
}

var unhider = strings.NewReplacer("/%2E", "/.", "/%5F", "/_", "/%6D", "/m")

// appendEscaped escapes what Hive and Hudi do, and on request the first byte too.
func appendEscaped(dst, value []byte, first bool) []byte {
	const digits = "0123456789ABCDEF"
	for i, b := range value {
		if b < ' ' || i == 0 && first || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", b) >= 0 {
			dst = append(dst, '%', digits[b>>4], digits[b&15])
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

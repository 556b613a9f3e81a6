package manifest

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/big"
	"strconv"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// The statuses of an entry.
const (
	existing int32 = iota
	added
)

// head is what precedes the file in an entry. Sequence numbers that are nil are those of the manifest in its list.
type head struct {
	Status       int32  `avro:"status"`
	Snapshot     *int64 `avro:"snapshot_id"`
	Sequence     *int64 `avro:"sequence_number"`
	FileSequence *int64 `avro:"file_sequence_number"`
}

var (
	headFields = strings.Join([]string{required(0, "status", avroInt), optional(1, "snapshot_id", avroLong),
		optional(3, "sequence_number", avroLong), optional(4, "file_sequence_number", avroLong)}, ",")
	headSchema = parsedOnce(record("head", headFields))
)

type storedFile struct {
	File
	Format string         `avro:"file_format"`
	Tuple  map[string]any `avro:"partition"`
}

// Form writes the manifests of one partition spec, under one schema of the table.
type Form struct {
	spec  table.Spec
	types []table.Type
	names []string
	// text is the schema of an entry. file is that of its second part without logical types, so that
	// values are written as they are.
	text     string
	file     *avro.Schema
	metadata map[string]string
	suffix   string
	// unordered says that a value is a UUID. Readers differ on their order, so its manifests have no summaries.
	unordered bool
}

// NewForm takes the types of the spec's values.
func NewForm(schema *table.Schema, spec table.Spec, types []table.Type) (*Form, error) {
	f := &Form{spec: spec, types: types, metadata: map[string]string{
		"schema": string(table.JSON(schema)), "schema-id": strconv.Itoa(schema.ID),
		"partition-spec": string(table.JSON(spec.Fields)), "partition-spec-id": strconv.Itoa(spec.ID),
	}}
	var logical, physical []string
	for i, field := range spec.Fields {
		name := avroName(field.Name)
		plain, meaning := avroType(types[i], field.ID)
		f.names, f.unordered = append(f.names, name), f.unordered || types[i].Kind == table.UUID
		logical, physical = append(logical, optional(field.ID, name, meaning)), append(physical, optional(field.ID, name, plain))
	}
	f.text = record("manifest_entry", headFields, required(2, "data_file", fileText(logical)))
	f.suffix = fmt.Sprintf("-s%08x-m0.avro", crc32.ChecksumIEEE([]byte(f.text)))
	var err error
	f.file, err = avro.Parse(fileText(physical))
	return f, err
}

func fileText(partition []string) string {
	return record("r2", required(134, "content", avroInt), required(100, "file_path", avroString), required(101, "file_format", avroString),
		required(102, "partition", record("r102", partition...)), required(103, "record_count", avroLong), required(104, "file_size_in_bytes", avroLong),
		optional(108, "column_sizes", byField(117, avroLong)), optional(109, "value_counts", byField(119, avroLong)),
		optional(110, "null_value_counts", byField(121, avroLong)), optional(137, "nan_value_counts", byField(138, avroLong)),
		optional(125, "lower_bounds", byField(126, avroBytes)), optional(128, "upper_bounds", byField(129, avroBytes)),
		optional(132, "split_offsets", array(133, avroLong)), optional(135, "equality_ids", array(136, avroInt)))
}

// avroName escapes what Avro does not allow. Readers go by field ids.
func avroName(name string) string {
	var escaped strings.Builder
	for i, r := range name {
		switch digit := r >= '0' && r <= '9'; {
		case digit && i == 0:
			escaped.WriteString("_" + string(r))
		case digit || r == '_' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z':
			escaped.WriteRune(r)
		default:
			fmt.Fprintf(&escaped, "_x%X", r)
		}
	}
	return escaped.String()
}

func avroType(t table.Type, id int) (physical, logical string) {
	fixed := func(size int) string { return fmt.Sprintf(`"fixed","name":"fixed_%d","size":%d`, id, size) }
	base, meaning := strconv.Quote(string(t.Kind)), ""
	switch t.Kind {
	case table.Binary:
		return avroBytes, avroBytes
	case table.Date:
		base, meaning = avroInt, `,"logicalType":"date"`
	case table.Time:
		base, meaning = avroLong, `,"logicalType":"time-micros"`
	case table.Timestamp, table.Timestamptz:
		base, meaning = avroLong, fmt.Sprintf(`,"logicalType":"timestamp-micros","adjust-to-utc":%t`, t.Kind == table.Timestamptz)
	case table.UUID:
		base, meaning = fixed(16), `,"logicalType":"uuid"`
	case table.Fixed:
		base = fixed(t.Length)
	case table.Decimal:
		base, meaning = fixed(decimalSize(t.Precision)), fmt.Sprintf(`,"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision, t.Scale)
	default:
		return base, base
	}
	return `{"type":` + base + "}", `{"type":` + base + meaning + "}"
}

func decimalSize(precision int) int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil).BitLen()/8 + 1
}

func avroValue(t table.Type, value []byte) any {
	switch t.Kind {
	case table.Boolean:
		return value[0] != 0
	case table.Int, table.Date, table.Long, table.Time, table.Timestamp, table.Timestamptz:
		return table.Integer(value)
	case table.Float:
		return float32(table.Real(value))
	case table.Double:
		return table.Real(value)
	case table.String:
		return string(value)
	case table.Decimal:
		return append(bytes.Repeat([]byte{byte(int8(value[0]) >> 7)}, max(0, decimalSize(t.Precision)-len(value))), value...)
	}
	return value
}

// start returns the description of a new manifest. Its name tells its schema, so that wrote need not read it.
func (f *Form) start(folder string, content Content, snapshot int64) Listed {
	summaries := make([]Summary, len(f.types))
	for i := range summaries {
		summaries[i].NaN = new(false)
	}
	return Listed{Path: folder + "/" + table.NewUUID() + f.suffix, Spec: f.spec.ID, Content: content, Snapshot: snapshot, Partitions: &summaries}
}

// wrote reports whether a manifest has just the layout that the form writes.
func (f *Form) wrote(l *Listed) bool {
	return l.Spec == f.spec.ID && strings.HasSuffix(l.Path, f.suffix) && l.DeletedFiles == 0 && l.KeyMetadata == nil &&
		(f.unordered || l.Partitions != nil && len(*l.Partitions) == len(f.types))
}

func (f *Form) finish(l *Listed, fill func(*ocf.Writer) error) ([]byte, error) {
	if f.metadata["content"] = "data"; l.Content != Data {
		f.metadata["content"] = "deletes"
	}
	file, err := container(f.file, f.text, f.metadata, fill)
	if l.Length = int64(len(file)); f.unordered {
		l.Partitions = nil
	}
	return file, err
}

// Add returns a manifest of files that a snapshot adds, which all hold data or all hold deletes. It can
// serve every attempt at that snapshot, since sequence numbers are left to the description.
func (f *Form) Add(folder string, snapshot int64, files []File) (Listed, []byte, error) {
	l := f.start(folder, min(files[0].Content, PositionDeletes), snapshot)
	start, err := headSchema().Encode(&head{Status: added, Snapshot: &snapshot})
	if err != nil {
		return l, nil, err
	}
	written, err := f.finish(&l, func(w *ocf.Writer) error {
		for _, file := range files {
			if len(file.Partition) != len(f.types) {
				return fmt.Errorf("%s has %d partition values, and its spec %d fields", file.Path, len(file.Partition), len(f.types))
			}
			entry, err := f.file.AppendEncode(bytes.Clone(start), &storedFile{file, "PARQUET", f.tuple(file.Partition, *l.Partitions)})
			if err == nil {
				_, err = w.Write(entry)
			}
			if err != nil {
				return err
			}
			l.AddedFiles, l.AddedRows = l.AddedFiles+1, l.AddedRows+file.Rows
		}
		return nil
	})
	return l, written, err
}

// tuple also takes the values into the summaries.
func (f *Form) tuple(values [][]byte, summaries []Summary) map[string]any {
	tuple := make(map[string]any, len(values))
	for i, t := range f.types {
		value, summary := t.Widen(values[i]), &summaries[i]
		if value == nil {
			tuple[f.names[i]], summary.Null = nil, true
			continue
		}
		if tuple[f.names[i]] = avroValue(t, value); t.IsNaN(value) {
			summary.NaN = new(true)
		} else {
			summary.include(t, &value)
		}
	}
	return tuple
}

package stage

import (
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/columns"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/partition"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/sdk"
)

// Plan says how a sink's rows become files of a table.
type Plan struct {
	schema *batch.Schema
	// key is nil unless rows replace each other.
	key []keyColumn
	// stamp is what all stages have in common.
	stamp      Staged
	rule       *partition.Rule
	bucketing  string
	data, keys abi.Parquet
	metrics    *columns.Metrics
	targetSize int64
}

type keyColumn struct {
	position, id int
	// uuid, if set, reads text that has several spellings for one value of the table.
	uuid partition.Reader
}

// NewPlan takes a table that has all of the sink's columns, and fails if it does not fit otherwise. The key
// is nil for a sink that only appends.
func NewPlan(t *table.Metadata, schema *batch.Schema, key []int) (*Plan, error) {
	if t.Properties["encryption.key-id"] != "" {
		return nil, abi.Errorf(abi.TargetMismatch, "the table has the property encryption.key-id, and encrypted files are not written")
	}
	b, err := columns.Bind(&t.Schema, schema.Columns, key)
	if err != nil {
		return nil, err
	}
	p := &Plan{schema: schema, metrics: columns.NewMetrics(t, b), targetSize: t.Number("write.target-file-size-bytes", 512<<20),
		stamp: Staged{Format: format, Table: t.UUID, Folder: t.DataFolder(), Spec: t.Spec.ID, Compression: compression(t)}}
	if p.rule, err = partition.NewRule(t.Spec, b.Fields, b.Sources); err != nil {
		return nil, err
	}
	for id := range b.Sources {
		p.stamp.Columns = append(p.stamp.Columns, id)
	}
	slices.Sort(p.stamp.Columns)
	for _, column := range b.Key {
		source, stored := b.Sources[column.ID], b.Fields[column.ID].Field().Type
		k := keyColumn{position: source.Path[0], id: column.ID}
		if stored.Kind == table.UUID {
			k.uuid = partition.NewReader(source.Kind, stored)
		}
		p.key, p.stamp.Key = append(p.key, k), append(p.stamp.Key, batch.Col(column.Name, columns.ReadAs(stored)))
	}
	// A change tells only the new row's partition, so the old one is known just if the key decides it. A source
	// that the sink does not fill is NULL in its own rows, and may be anything in those of others.
	p.stamp.KeysPartitioned = len(t.Spec.Fields) > 0 && key != nil && !slices.ContainsFunc(t.Spec.Fields, func(f table.SpecField) bool {
		return f.Transform != "void" && !slices.ContainsFunc(p.key, func(k keyColumn) bool { return k.id == f.Source })
	})
	rowGroup := int64(32 << 20)
	if len(p.rule.Columns()) > 0 {
		p.bucketing, rowGroup = string(table.JSON(t.Spec)), sharedRowGroup
	}
	rowGroup = max(1, min(rowGroup, t.Number("write.parquet.row-group-size-bytes", rowGroup)))
	p.data = abi.Parquet{Columns: b.Columns, Compression: p.stamp.Compression, RowGroupBytes: rowGroup}
	p.keys = abi.Parquet{Columns: b.Key, Compression: p.data.Compression, RowGroupBytes: sharedRowGroup}
	sieve, err := sdk.NewSieve(schema, p.data)
	if err != nil {
		return nil, err
	}
	return p, sieve.Close()
}

// sharedRowGroup is the size of a row group in files of which many may be open at once.
const sharedRowGroup = 4 << 20

func compression(t *table.Metadata) string {
	switch codec := strings.ToLower(t.Properties["write.parquet.compression-codec"]); codec {
	case "snappy", "gzip":
		return codec
	case "uncompressed":
		return "none"
	}
	return "zstd"
}

// Bucketing is that of an sdk.BucketingWriter. It is empty if all rows are of one partition.
func (p *Plan) Bucketing() string { return p.bucketing }

// AppendBucket is that of an sdk.BucketingWriter.
func (p *Plan) AppendBucket(dst []byte, row batch.Row) []byte {
	// Where a removal has no partition, it stays with its update, which saves the host from ordering two buckets.
	if next := row.Index + 1; !p.stamp.KeysPartitioned && row.Op() == batch.UpdateDelete && next < row.Batch.Len() && row.Batch.Op(next) == batch.UpdateInsert {
		row.Index = next
	}
	return p.rule.AppendKey(dst, row)
}

// appendKey appends bytes that are equal for two rows just if the table takes their keys for equal.
func (p *Plan) appendKey(dst []byte, row batch.Row) []byte {
	for _, k := range p.key {
		if c := row.Batch.Column(k.position); k.uuid != nil && !c.IsNull(row.Index) {
			dst, _ = k.uuid(append(dst, 1), c, row.Index)
		} else {
			dst = c.AppendKey(dst, row.Index)
		}
	}
	return dst
}

package stage

import (
	"context"
	"math/bits"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/keyindex"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
)

// The reserved ids of the columns of position deletes.
const (
	pathID     = 2147483546
	positionID = 2147483545
)

var (
	positionsSchema  = &batch.Schema{Columns: []batch.Field{batch.Col("file_path", batch.Varchar), batch.Col("pos", batch.Int64)}}
	positionsColumns = []abi.ParquetField{{Name: "file_path", ID: pathID, Required: true}, {Name: "pos", ID: positionID, Required: true}}
)

// obsolete has the rows that their own snapshot replaces, by the number of their file, in a bit each.
type obsolete map[uint32]*rowset.Set

func (o obsolete) add(p keyindex.Position) {
	if o[p.File] == nil {
		o[p.File] = new(rowset.Set)
	}
	o[p.File].Add(int(p.Row))
}

// deleteRows adds position deletes for rows of one of the stage's files. They get a file of their own, so that it
// is sorted, and readers tie the two by its bounds. The tag goes into its name.
func (s *Staged) deleteRows(ctx context.Context, number int, rows rowset.Set, tag string) error {
	const most = 8192
	data := s.Files[number]
	bounds := []manifest.Bound{{ID: pathID, Value: []byte(data.Path)}}
	file := manifest.File{Content: manifest.PositionDeletes, Partition: data.Partition, Lower: bounds, Upper: bounds,
		Path: s.place.at(positionsName + tag + strconv.Itoa(number) + ".parquet")}
	o, err := s.place.create(ctx, file.Path, positionsSchema, abi.Parquet{Columns: positionsColumns, Compression: s.Compression, RowGroupBytes: sharedRowGroup})
	if err != nil {
		return err
	}
	defer o.close()
	deletes := batch.NewBuilder(positionsSchema)
	for i, eight := range rows {
		for ; eight != 0; eight &= eight - 1 {
			deletes.AppendOp(batch.Insert)
			deletes.Column(0).AppendText(data.Path)
			deletes.Column(1).AppendInt64(int64(8*i + bits.TrailingZeros8(eight)))
		}
		if deletes.Len() >= most || i == len(rows)-1 { // the last byte is never empty
			if err := o.encode(deletes.Batch()); err != nil {
				return err
			}
			file.Rows += int64(deletes.Len())
			deletes.Truncate(0)
		}
	}
	_, err = o.finish(ctx, &file)
	s.Files = append(s.Files, file)
	return err
}

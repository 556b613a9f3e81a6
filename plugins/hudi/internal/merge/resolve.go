package merge

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"io"
	"math/bits"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/keys"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/stage"
)

// bitmap is a set of a file's rows.
type bitmap []uint64

func (b *bitmap) set(row int64) {
	if short := int(row>>6) + 1 - len(*b); short > 0 {
		*b = append(*b, make([]uint64, short)...)
	}
	(*b)[row>>6] |= 1 << (row & 63)
}

// next returns the first row of from..to that is in the set, or if in is false, that is not. Without one it is to.
func (b bitmap) next(from, to int64, in bool) int64 {
	for from < to {
		var word uint64
		if int(from>>6) < len(b) {
			word = b[from>>6]
		}
		if !in {
			word = ^word
		}
		if word >>= from & 63; word != 0 {
			return min(from+int64(bits.TrailingZeros64(word)), to)
		}
		from = (from | 63) + 1
	}
	return to
}

// fate is what the epoch does to one key.
type fate struct {
	// cut is the order of the last delete by the writer cutter, which is -1 if no writer has deleted the key.
	cut    int64
	cutter int32
	// input is the position of the best upsert's file, or -1, and row and order are that upsert's.
	input      int32
	row, order int64
	rank       []byte
	// holder is the group in which a stored row has the key.
	holder *group
}

// bytesPerKey is about what a fate and its entry in a growing map take, beside the key itself.
const bytesPerKey = 160

// resolver decides, for a share of a unit's keys, which stored and which staged rows remain. It needs no row
// in any order, only each writer's deletes before its upserts.
type resolver struct {
	*job
	*unit
	// columns are the record key, the order, and any precombine field.
	columns []batch.Field
	ranking func([]byte, *batch.Column, int) []byte

	seed          maphash.Seed
	share, shares uint64
	index         map[string]int32
	fates         []fate
	rank          []byte
}

// resolve fills the unit's bitmaps. If the keys do not fit the memory, it reads them once for each share that does.
func (j *job) resolve(ctx context.Context, u *unit) error {
	r := &resolver{job: j, unit: u, seed: maphash.MakeSeed(), index: map[string]int32{}}
	r.columns = []batch.Field{batch.Col(schema.RecordKey, batch.Varchar), batch.Col(stage.Order, batch.Int64)}
	if field := j.schema.Find(j.view.Layout.Precombine); field != nil {
		r.columns, r.ranking = append(r.columns, batch.Col(field.Name, field.Kind)), keys.Ranking(field.Kind)
	}
	var weight int64
	for _, in := range u.inputs {
		weight += in.Rows*bytesPerKey + in.KeyBytes
	}
	upserts := func(in *input) int {
		if in.Deletes {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(u.inputs, func(a, b *input) int { return cmp.Or(a.writer-b.writer, upserts(a)-upserts(b)) })
	for r.shares = uint64(weight/j.Memory + 1); r.share < r.shares; r.share++ {
		if err := r.resolveShare(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) resolveShare(ctx context.Context) error {
	clear(r.index)
	r.fates = r.fates[:0]
	for n, in := range r.inputs {
		if err := r.scan(ctx, in.location, r.columns, func(rows *batch.Batch, first int64) error {
			r.readChanges(n, rows, first)
			return nil
		}); err != nil {
			return err
		}
	}
	for _, g := range r.groups {
		if g.Base == "" {
			continue
		}
		if err := r.sample(ctx, g); err != nil {
			return err
		}
		if err := r.scan(ctx, r.view.At(g.BasePath()), r.columns, func(rows *batch.Batch, first int64) error {
			return r.readStored(g, rows, first)
		}); err != nil {
			return err
		}
	}
	for i := range r.fates {
		if f := &r.fates[i]; f.input >= 0 {
			r.inputs[f.input].chosen.set(f.row)
		}
	}
	return nil
}

func (r *resolver) rankOf(rows *batch.Batch, i int) []byte {
	if r.ranking != nil {
		r.rank = r.ranking(r.rank[:0], rows.Column(2), i)
	}
	return r.rank
}

func (r *resolver) readChanges(n int, rows *batch.Batch, first int64) {
	in, recordKeys, orders := r.inputs[n], rows.Column(0), rows.Column(1)
	writer := int32(in.writer)
	for i := range rows.Len() {
		key, order := recordKeys.Bytes(i), orders.Int64(i)
		if r.shares > 1 && maphash.Bytes(r.seed, key)%r.shares != r.share {
			continue
		}
		at, ok := r.index[string(key)]
		if !ok {
			at, r.fates = int32(len(r.fates)), append(r.fates, fate{cutter: -1, input: -1})
			r.index[string(key)] = at
		}
		f := &r.fates[at]
		switch {
		case f.cutter == writer && order < f.cut:
		case in.Deletes:
			f.cutter, f.cut = writer, order
		default:
			rank := r.rankOf(rows, i)
			if f.input < 0 || cmp.Or(bytes.Compare(rank, f.rank), in.writer-r.inputs[f.input].writer, cmp.Compare(order, f.order)) > 0 {
				f.input, f.row, f.order, f.rank = int32(n), first+int64(i), order, append(f.rank[:0], rank...)
			}
		}
	}
}

func (r *resolver) readStored(g *group, rows *batch.Batch, first int64) error {
	recordKeys := rows.Column(0)
	for i := range rows.Len() {
		at, ok := r.index[string(recordKeys.Bytes(i))]
		if !ok {
			continue
		}
		f := &r.fates[at]
		if f.holder != nil && f.holder != g {
			return r.view.Mismatch("has the key %.100q in the partitions %q and %q, and a change of it would remove a row too many; keys must be unique in the whole table",
				recordKeys.Bytes(i), f.holder.Partition, g.Partition)
		}
		if f.holder = g; f.cutter < 0 && bytes.Compare(f.rank, r.rankOf(rows, i)) < 0 {
			f.input = -1
			continue
		}
		if g.dropped.set(first + int64(i)); f.input >= 0 && r.inputs[f.input].Partition == g.Partition {
			g.replaced++
		}
	}
	return nil
}

// sample checks the first rows of one file that another program wrote. If that spells keys or chooses buckets
// in another way, our changes would miss its rows.
func (r *resolver) sample(ctx context.Context, g *group) error {
	if r.sampled || !g.Foreign() {
		return nil
	}
	layout := keys.Layout{Key: r.view.Layout.Key, Buckets: r.view.Layout.Buckets}
	columns := slices.DeleteFunc(r.schema.Columns(), func(c batch.Field) bool { return !slices.Contains(layout.Key, c.Name) })
	speller, err := keys.NewSpeller(layout, r.schema, columns)
	if err != nil {
		return err
	}
	return r.scan(ctx, r.view.At(g.BasePath()), append(columns, r.columns[0]), func(rows *batch.Batch, _ int64) error {
		for row := range rows.Rows {
			key, fault := speller.AppendKey(nil, row)
			if stored := row.Bytes(len(columns)); fault == nil && (!bytes.Equal(key, stored) || layout.Bucket(key) != r.bucket) {
				return abi.Errorf(abi.TargetMismatch, "%s has the record key %.100q, which should be %.100q in bucket %d of %d: its writer has another key generator or index",
					r.view.At(g.BasePath()), stored, key, layout.Bucket(key), layout.Buckets)
			}
		}
		r.sampled = true
		return io.EOF
	})
}

// scan shows signs of life while it reads.
func (j *job) scan(ctx context.Context, location string, columns []batch.Field, visit func(*batch.Batch, int64) error) error {
	return j.view.Scan(ctx, location, columns, func(rows *batch.Batch, first int64) error {
		if err := j.pulse(); err != nil {
			return err
		}
		return visit(rows, first)
	})
}

package sandbox_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func (r *rig) randomRows(random *rand.Rand, n int) *batch.Batch {
	rows := batch.NewBuilder(&r.schema)
	randrows.Fill(random, rows, n)
	return rows.Batch()
}

func TestEveryTypeArrivesIntact(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		for seed := range uint64(10) {
			random := rand.New(rand.NewPCG(seed, 1))
			if r.schema = *randrows.AllTypes(); seed > 0 {
				r.schema = *randrows.Schema(random)
			}
			instance := r.open(props{"rows": "values"})
			var want strings.Builder
			for _, n := range []int{3, 200, 1, 60} { // the input buffer grows and is used again
				rows := r.randomRows(random, n)
				_, err := instance.Write(t.Context(), rows)
				check(t, err)
				for row := range rows.Rows {
					fmt.Fprintln(&want, row.Op(), row.Values())
				}
			}
			if saw, err := r.act(instance); err != nil || saw != want.String() {
				t.Errorf("seed %d: the guest saw other rows, %v", seed, err)
			}
			instance.Close()
		}
	})
}

func TestEncodersMatchPackageEncode(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		r.grants.Dirs, r.schema = []string{dir}, *randrows.AllTypes()
		rows := r.randomRows(rand.New(rand.NewPCG(2, 1)), 1500)
		for _, options := range []encode.Options{{OpField: "op", JSONB: "dynamic"}, {Format: "csv", Header: true, Delimiter: ";"}} {
			encoder, err := encode.New(&r.schema, options)
			check(t, err)
			for _, maxBytes := range []int{0, 1, 270_000} {
				want, taken := encoder.AppendHeader(nil), 0
				for ; taken == 0 || taken < rows.Len() && (maxBytes == 0 || len(want) < maxBytes); taken++ {
					want = encoder.AppendRow(want, rows, taken)
				}
				for _, path := range []string{"", filepath.Join(dir, "out")} {
					r.log = &logBuffer{}
					instance := r.open(props{"rows": "encode", "options": asJSON(options), "count": strconv.Itoa(maxBytes), "path": path})
					_, err := instance.Write(t.Context(), rows)
					check(t, err)
					got, err := instance.Barrier(t.Context(), abi.Epoch{})
					if check(t, err); path != "" {
						got, _ = os.ReadFile(path)
					}
					if !bytes.Equal(got, want) || r.log.count(fmt.Sprintf("encoded [%d,%d]", taken, len(want))) != 1 {
						t.Errorf("%+v up to %d bytes into %q: got %d bytes, want %d of %d rows", options, maxBytes, path, len(got), len(want), taken)
					}
					instance.Close()
				}
			}
		}
	})
}

// wordy returns rows of a few bytes each, whose JSON takes a KiB for each element.
func (r *rig) wordy(rows, elements int) *batch.Batch {
	element := batch.StructOf(batch.Field{Name: strings.Repeat("n", 1024), Type: batch.StructOf()})
	r.schema = batch.Schema{Columns: []batch.Field{{Name: "l", Type: batch.ListOf(element)}}}
	list := make([]any, elements)
	for i := range list {
		list[i] = []any{[]any{}}
	}
	b := batch.NewBuilder(&r.schema)
	for range rows {
		check(r.t, b.Append(batch.Insert, list))
	}
	return b.Batch()
}

func TestEncoderLimits(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		r.limits.Memory = 32 << 20
		r.fails(props{"do": "encoders", "count": "1"}, abi.Exhausted, "1024 encoders")
		r.fails(props{"do": "encoders", "count": "200", "text": strings.Repeat("c", 1000)}, abi.Exhausted, "encoders", "--max-memory")

		_, err := r.open(props{"rows": "encode", "options": `{"format":"xml"}`}).Write(t.Context(), r.ids(1))
		wantError(t, err, abi.InvalidConfig, "xml")

		rows := r.wordy(100, 1000)
		_, err = r.open(props{"rows": "encode", "options": "{}"}).Write(t.Context(), rows)
		wantError(t, err, abi.Exhausted, "unread output", "--max-memory")

		rows = r.wordy(1, 300_000)
		_, err = r.open(props{"rows": "encode", "options": "{}"}).Write(t.Context(), rows)
		wantError(t, err, abi.BadData, `column "l"`, "256 MiB")
	})
}

func TestRejectedRows(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		for how, number := range map[string]int64{"reject": 2, "reject-copy": 0} {
			instance := r.open(props{"rows": how, "count": "1", "text": "too odd"})
			_, err := instance.Write(t.Context(), r.ids(10, 11, 12))
			wantError(t, err, abi.BadData, `with key (id=11), column "id": too odd`)

			var got string
			ctx := badrow.WithHandler(context.Background(), func(row badrow.Row) error {
				got = fmt.Sprintln(row.Number, row.Values(), row.Column, row.Reason)
				return nil
			})
			if _, err := instance.Write(ctx, r.ids(10, 11, 12)); err != nil || got != fmt.Sprintln(number, "[11] id too odd") {
				t.Errorf("%s: the handler got %q, %v", how, got, err)
			}
		}
	})
}

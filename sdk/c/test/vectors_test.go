package test

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

type vector struct {
	Schema batch.Schema
	Bucket int
	Rows   []json.RawMessage
	Batch  string

	bytes []byte
}

func vectors(t *testing.T) (all []vector) {
	files, _ := filepath.Glob(filepath.Join(built.Root(), "abi/testdata/batch_*.json"))
	for _, file := range files {
		var v vector
		text, err := os.ReadFile(file)
		rig.Must(t, err)
		rig.Must(t, json.Unmarshal(text, &v))
		v.bytes, err = hex.DecodeString(v.Batch)
		rig.Must(t, err)
		all = append(all, v)
	}
	if len(all) < 5 {
		t.Fatalf("there are only %d vectors", len(all))
	}
	return all
}

// grown lays a batch out as a later host might, with 8 more bytes in the header and 16 in each node.
func grown(old []byte) []byte {
	le := binary.LittleEndian
	nodes := le.Uint32(old[24:])
	shift := func(part []byte, more int, positions ...int) []byte {
		part = append(slices.Clone(part[:32]), slices.Repeat([]byte{0xff}, more)...)
		for _, at := range positions {
			if position := le.Uint32(part[at:]); position != 0 {
				le.PutUint32(part[at:], position+8+16*nodes)
			}
		}
		return part
	}
	bytes := shift(old, 8, 8, 20)
	le.PutUint32(bytes, 40)
	le.PutUint32(bytes[28:], 48)
	for i := range nodes {
		bytes = append(bytes, shift(old[32+32*i:], 16, 8, 12, 16, 20)...)
	}
	return append(bytes, old[32+32*nodes:]...)
}

func TestEverySlotOfEveryVector(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		load := props{"do": "load", "path": filepath.Join(p.grants.Dirs[0], "batch")}
		for _, v := range vectors(t) {
			want := fmt.Sprintln(v.Bucket)
			for _, row := range v.Rows {
				want += string(row) + "\n"
			}
			rows := batch.New(&v.Schema)
			rig.Must(p, rows.Load(v.bytes))
			got, err := p.do(rows, nil)
			rig.Must(p, err)
			wantJSON(p, got, want)

			for _, stored := range [][]byte{v.bytes, grown(v.bytes)} {
				rig.Must(p, os.WriteFile(load["path"], stored, 0o600))
				got, err = p.do(rows, load)
				rig.Must(p, err)
				wantJSON(p, got, want)
			}
			p.fails(texts(p, "another schema"), load, abi.Fatal, "damaged, or has another schema")
			rig.Must(p, os.WriteFile(load["path"], v.bytes[:len(v.bytes)-8], 0o600))
			p.fails(rows, load, abi.Fatal, "damaged")
		}
	})
}

func TestInfiniteMoments(t *testing.T) {
	row := func(days int32, count int64) suite.Change {
		return suite.Insert(
			suite.Raw(func(c *batch.ColumnBuilder) { c.AppendInt32(days) }),
			suite.Raw(func(c *batch.ColumnBuilder) { c.AppendTimestamp(count, 0) }),
			suite.Raw(func(c *batch.ColumnBuilder) { c.AppendInt64(count) }))
	}
	rows := suite.Batch(t, suite.Columns("a date, b timestamp, c timestamptz"), row(math.MaxInt32, math.MaxInt64), row(math.MinInt32, math.MinInt64))
	onEachEngine(t, func(p *probe) {
		p.sees(rows, nil, `0
{"op":"Insert","values":{"a":"infinity","b":"infinity","c":"infinity"}}
{"op":"Insert","values":{"a":"-infinity","b":"-infinity","c":"-infinity"}}
`)
	})
}

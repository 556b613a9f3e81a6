package e2e

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
)

// onEveryEngine runs wazero in the binary that is built without a C compiler, whose default it is.
func onEveryEngine(t *testing.T, options rig.Options, test func(*testing.T, *rig.Host)) {
	for _, engine := range sandbox.Engines() {
		t.Run(engine, func(t *testing.T) {
			if engine == "wazero" {
				options.Build = []string{"CGO_ENABLED=0"}
			}
			h := rig.Start(t, options)
			rig.WantWords(t, h.Log(), `"engine":"`+engine+`"`)
			test(t, h)
		})
	}
}

func TestEveryTypeAndOpReachesFiles(t *testing.T) {
	onEveryEngine(t, rig.Options{Connectors: []string{rig.FS}}, func(t *testing.T, h *rig.Host) {
		for seed := range uint64(8) {
			random, schema := rand.New(rand.NewPCG(seed, 0)), randrows.AllTypes()
			if seed > 0 {
				schema = randrows.Schema(random)
			}
			dir := filepath.Join(h.Dir, "missing", string(rune('a'+seed)))
			sink := client.Sink{ID: uint32(seed), Type: abi.Retract, Schema: *schema, Properties: map[string]string{
				"connector": "file", "output.path": dir, "max_row_count": "70", "op_field": "the op",
			}}
			encoder, err := encode.New(schema, encode.Options{OpField: "the op"})
			must(t, err)
			c, w := h.Coordinator(sink), h.Writer(sink)
			var wanted []string
			for range 3 {
				rows := batch.NewBuilder(schema)
				randrows.Fill(random, rows, 60)
				must(t, w.Write(1, rows.Batch()))
				for i := range rows.Len() {
					wanted = append(wanted, strings.TrimSpace(string(encoder.AppendRow(nil, rows.Batch(), i))))
				}
			}
			staged, err := w.Checkpoint(1)
			must(t, err)
			want(t, "before the commit", rig.Lines(t, dir), nil)
			must(t, c.Commit(1, staged))
			want(t, "lines", rig.Lines(t, dir), wanted)
			wantStaged(t, dir, 0)
		}
	})
}

func TestAChunkOfMoreThan64MiB(t *testing.T) {
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}})
	text := strings.Repeat("x", 100<<20)
	_, err := converse(t, h, start(param(t, map[string]string{"connector": "fs", "fs.path": h.Dir})),
		write(1, 0, changes(t, &notes, change{batch.Insert, 1, text})), barrier(1, true))
	must(t, err)
	if lines := rig.Lines(t, h.Dir); len(lines) != 1 || lines[0] != `{"id":1,"note":"`+text+`"}` {
		t.Fatal("the row did not arrive whole")
	}
}

func TestFormatAndEncodeCarryOver(t *testing.T) {
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}})
	schema := &batch.Schema{Columns: []batch.Field{batch.Col("doc", batch.JSONB)}}
	for encoding, wanted := range map[pb.EncodeType][]string{
		pb.EncodeType_ENCODE_TYPE_JSON: {`{"doc":[1,2]}`},
		pb.EncodeType_ENCODE_TYPE_CSV:  {"doc", `"[1, 2]"`},
	} {
		dir := filepath.Join(h.Dir, encoding.String())
		p := param(t, map[string]string{"connector": "fs", "fs.path": dir, "type": "append-only"})
		p.TableSchema = chunk.TableSchema(schema)
		p.FormatDesc = &pb.SinkFormatDesc{Format: pb.FormatType_FORMAT_TYPE_PLAIN, Encode: encoding, Options: map[string]string{"jsonb.handling.mode": "dynamic"}}
		_, err := converse(t, h, start(p), write(1, 0, changes(t, schema, change{batch.Insert, "[1,2]"})), barrier(1, true))
		must(t, err)
		want(t, "lines", rig.Lines(t, dir), wanted)
	}
}

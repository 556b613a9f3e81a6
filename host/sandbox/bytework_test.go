package sandbox_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/sdk"
)

func TestHashesAndCompressionMatchTheNativeOnes(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		for _, text := range []string{"", strings.Repeat("some text ", 5000)} {
			for algorithm, key := range map[abi.Hash]string{abi.CRC32C: "", abi.SHA256: "", abi.HMACSHA256: "key"} {
				want, _ := sdk.Hash(nil, algorithm, []byte(key), []byte(text))
				if got, err := r.do(props{"do": "hash", "count": fmt.Sprint(algorithm), "to": key, "text": text}); err != nil || got != string(want) {
					t.Errorf("algorithm %d gives %x, %v", algorithm, got, err)
				}
			}
			for codec := abi.Gzip; codec <= abi.Zstd; codec++ {
				want, _ := sdk.Compress([]byte("kept"), codec, []byte(text))
				if got, err := r.do(props{"do": "compress", "count": fmt.Sprint(codec), "text": text}); err != nil || got != string(want) {
					t.Errorf("codec %d gives %x, %v", codec, got, err)
				}
			}
		}
		_, err := r.do(props{"do": "compress", "count": "9"})
		wantError(t, err, abi.Fatal, "no codec 9")
		_, err = r.do(props{"do": "hash", "count": "3", "to": strings.Repeat("k", 64<<10+1)})
		wantError(t, err, abi.Exhausted, "above the limit")
	})
}

func TestRecordsInTheSandbox(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		r.schema = *randrows.AllTypes()
		rows := r.randomRows(rand.New(rand.NewPCG(3, 1)), 1500)
		encoder, err := encode.New(&r.schema, encode.Options{})
		check(t, err)
		var objects, texts []byte
		for row := 1; row < rows.Len(); row++ {
			objects = encoder.AppendRow(objects, rows, row)
			if objects = objects[:len(objects)-1]; !rows.Column(0).IsNull(row) {
				texts = encode.AppendText(texts, rows.Column(0), row)
			}
		}
		instance := r.open(props{"rows": "records"})
		_, err = instance.Write(t.Context(), rows)
		check(t, err)
		if saw, err := r.act(instance); err != nil || saw != string(objects)+string(texts) {
			t.Errorf("the guest saw other records, %v", err)
		}
	})
}

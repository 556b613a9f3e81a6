package manifest

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

func required(id int, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, avroType, id)
}

func optional(id int, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, avroType, id)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func array(elementID int, items string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, items, elementID)
}

// byField is a map whose keys are field ids, which Avro can only hold as an array.
func byField(keyID int, values string) string {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required(keyID, "key", avroInt), required(keyID+1, "value", values))
	return fmt.Sprintf(`{"type":"array","items":%s,"logicalType":"map"}`, pair)
}

const (
	avroBoolean = `"boolean"`
	avroInt     = `"int"`
	avroLong    = `"long"`
	avroString  = `"string"`
	avroBytes   = `"bytes"`
)

// parsedOnce keeps an instance that only validates from parsing schemas.
func parsedOnce(text string) func() *avro.Schema {
	return sync.OnceValue(func() *avro.Schema { return avro.MustParse(text) })
}

// hostDeflate is the codec that every reader knows, computed by the host: gzip is deflate in a frame.
type hostDeflate struct{ ocf.Codec }

func (hostDeflate) Compress(block []byte) ([]byte, error) {
	const header, trailer, flags = 10, 8, 3
	framed, err := sdk.Compress(nil, abi.Gzip, block)
	if err != nil {
		return nil, err
	} else if len(framed) < header+trailer || framed[flags] != 0 {
		return nil, errors.New("the host's gzip has a header with optional parts")
	}
	return framed[header : len(framed)-trailer], nil
}

// container returns an Avro file with the records that fill writes. Its header has the schema as text spells it.
func container(schema *avro.Schema, text string, metadata map[string]string, fill func(*ocf.Writer) error) ([]byte, error) {
	header := map[string][]byte{"format-version": []byte("2")}
	for name, value := range metadata {
		header[name] = []byte(value)
	}
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, schema, ocf.WithSchema(text), ocf.WithMetadata(header), ocf.WithBlockBytes(256<<10),
		ocf.WithCodec(hostDeflate{ocf.DeflateCodec(flate.DefaultCompression)}))
	if err != nil {
		return nil, err
	}
	err = errors.Join(fill(w), w.Close())
	return file.Bytes(), err
}

var (
	headerSchema = parsedOnce(`{"type":"record","name":"h","fields":[{"name":"Magic","type":{"type":"fixed","name":"m","size":4}},
		{"name":"Meta","type":{"type":"map","values":"bytes"}},{"name":"Sync","type":{"type":"fixed","name":"s","size":16}}]}`)
	blockSchema = parsedOnce(`{"type":"record","name":"b","fields":[{"name":"Count","type":"long"},
		{"name":"Data","type":"bytes"},{"name":"Sync","type":{"type":"fixed","name":"s","size":16}}]}`)
)

// records returns the encoded records of a file that container made with that schema, and their number.
// Package ocf would only give them decoded.
func records(file []byte, text string) (encoded []byte, count int64, err error) {
	var header struct {
		Magic [4]byte
		Meta  map[string][]byte
		Sync  [16]byte
	}
	if file, err = headerSchema().Decode(file, &header); err != nil {
		return nil, 0, err
	} else if string(header.Meta["avro.schema"]) != text || string(header.Meta["avro.codec"]) != "deflate" {
		return nil, 0, errors.New("it has another schema or codec than its name says")
	}
	var all bytes.Buffer
	for len(file) > 0 {
		var block struct {
			Count int64
			Data  []byte
			Sync  [16]byte
		}
		if file, err = blockSchema().Decode(file, &block); err != nil {
			return nil, 0, err
		} else if block.Sync != header.Sync {
			return nil, 0, errors.New("a block ends in the wrong place")
		}
		if _, err = io.Copy(&all, flate.NewReader(bytes.NewReader(block.Data))); err != nil {
			return nil, 0, err
		}
		count += block.Count
	}
	return all.Bytes(), count, nil
}

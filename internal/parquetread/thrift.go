package parquetread

import (
	"cmp"
	"errors"
	"runtime"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	// structWeight is above the size of any of the format's structs, and itemWeight of anything else in a list.
	structWeight, itemWeight = 768, 24
	// maxFrames is far more calls deep than any metadata needs.
	maxFrames = 512
)

// readThrift decodes the start of data, which v then points into, and returns its length.
func readThrift(data []byte, v any, hold func(int64) error) (int, error) {
	g := &guard{source: (&thrift.CompactProtocol{}).NewReaderFromBytes(data), size: len(data), hold: hold}
	if err := thrift.NewDecoder(g).Decode(v); g.refusal != nil {
		return 0, g.refusal
	} else if err != nil {
		for errors.Unwrap(err) != nil { // the path to the cause can be of any length
			err = errors.Unwrap(err)
		}
		return 0, damaged("its metadata cannot be read: %.200v", err)
	}
	return g.BytesRead(), nil
}

type source = thrift.Reader

// guard stands between the decoder and its input. The decoder makes room for a list as long as it claims to
// be, and recurses as deep as unknown fields nest, which would end the process.
type guard struct {
	source
	size    int
	hold    func(int64) error
	refusal error
	entered int
}

// enter comes before anything that may nest.
func (g *guard) enter(err error) error {
	if g.entered++; g.entered%128 == 0 && runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return errors.New("it is nested too deeply")
	}
	if g.entered%(16<<10) == 0 {
		g.refusal = g.hold(0)
	}
	return cmp.Or(err, g.refusal)
}

func (g *guard) ReadField() (thrift.Field, error) {
	f, err := g.source.ReadField()
	return f, g.enter(err)
}

func (g *guard) items(count int32, t thrift.Type, err error) error {
	switch {
	case err != nil:
	case count < 0 || int(count) > g.size-g.BytesRead():
		err = errors.New("a list is longer than the metadata")
	case t == thrift.STRUCT:
		g.refusal = g.hold(int64(count) * structWeight)
	default:
		g.refusal = g.hold(int64(count) * itemWeight)
	}
	return g.enter(err)
}

func (g *guard) ReadList() (thrift.List, error) {
	l, err := g.source.ReadList()
	return l, g.items(l.Size, l.Type, err)
}

func (g *guard) ReadSet() (thrift.Set, error) {
	s, err := g.source.ReadSet()
	return s, g.items(s.Size, s.Type, err)
}

func (g *guard) ReadMap() (thrift.Map, error) {
	m, err := g.source.ReadMap()
	return m, g.items(m.Size, thrift.STRUCT, err)
}

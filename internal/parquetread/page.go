package parquetread

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinkhost/sinkhost/abi"
)

// chunkReader goes through the pages of one column in one row group.
type chunkReader struct {
	// place is what is unread of the chunk, which lies in the extent in, and has left values.
	place abi.Wanted
	in    *extent
	codec format.CompressionCodec
	left  int64
	// pageHeld is the memory that has been metered for the open page.
	pageHeld int64

	dictionary *values

	// The page has count slots, of which at is the next. Its values are those of the slots that are not NULL.
	repetitions, definitions []byte
	count, at                int
	values                   *values
	indexes                  []uint32 // into values, if that is the dictionary
	taken                    int
}

func (c *chunkReader) exhausted() bool { return c.at == c.count && c.left <= 0 }

func (c *chunkReader) repetition() byte {
	if c.repetitions == nil {
		return 0
	}
	return c.repetitions[c.at]
}

// take returns the next slot's value, in the plain encoding.
func (c *chunkReader) take() []byte {
	i := c.taken
	if c.at, c.taken = c.at+1, i+1; c.indexes != nil {
		i = int(c.indexes[i])
	}
	return c.values.get(i)
}

// load opens the leaf's next page that has values, unless the open one still has some or it was the last.
func (r *Reader) load(l *leaf) error {
	for c := &l.chunk; c.at == c.count && c.left > 0; {
		if err := r.readPage(l); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readPage(l *leaf) error {
	c := &l.chunk
	data := c.in.data[c.place.Offset-c.in.Offset:][:c.place.Length]
	var header format.PageHeader
	length, err := readThrift(data, &header, r.holdForGroup)
	if err != nil {
		return err
	}
	size, plain := int(header.CompressedPageSize), int(header.UncompressedPageSize)
	if size < 0 || size > len(data)-length || plain < 0 {
		return damaged("a page of %q lies outside its column", l.stored.Name)
	}
	data = data[length : length+size]
	c.place.Offset, c.place.Length = c.place.Offset+int64(length+size), c.place.Length-int64(length+size)
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(data) {
		return damaged("a page of %q fails its checksum", l.stored.Name)
	}
	switch {
	case header.Type == format.DictionaryPage && header.DictionaryPageHeader.Valid:
		count := int(header.DictionaryPageHeader.V.NumValues)
		if err := r.holdForGroup(int64(plain) + 5*int64(max(count, 0))); err != nil {
			return err
		}
		if data, err = decompress(c.codec, data, plain); err == nil {
			c.dictionary, err = readPlain(l.stored, data, count)
		}
		return err
	case header.Type == format.DataPage && header.DataPageHeader.Valid:
		return r.openV1(l, &header.DataPageHeader.V, data, plain)
	case header.Type == format.DataPageV2 && header.DataPageHeaderV2.Valid:
		return r.openV2(l, &header.DataPageHeaderV2.V, data, plain)
	}
	return r.hold(0)
}

// makeRoom meters a page of that many slots and bytes, in place of the last.
func (r *Reader) makeRoom(l *leaf, count int32, plain int) error {
	c := &l.chunk
	if count < 0 || int64(count) > c.left {
		return damaged("a page of %q has more values than its column", l.stored.Name)
	}
	c.left, c.count, c.at, c.taken = c.left-int64(count), int(count), 0, 0
	before := c.pageHeld
	c.pageHeld = int64(plain) + 8*int64(count)
	return r.holdForGroup(c.pageHeld - before)
}

func (r *Reader) openV1(l *leaf, header *format.DataPageHeader, data []byte, plain int) (err error) {
	if err := r.makeRoom(l, header.NumValues, plain); err != nil {
		return err
	}
	if data, err = decompress(l.chunk.codec, data, plain); err != nil {
		return err
	}
	var levels [2][]byte
	for i, kind := range []struct {
		most     byte
		encoding format.Encoding
	}{{l.stored.repetition, header.RepetitionLevelEncoding}, {l.stored.definition, header.DefinitionLevelEncoding}} {
		if kind.most == 0 {
			continue
		} else if kind.encoding != format.RLE {
			return unsupported(kind.encoding)
		}
		if levels[i], data, err = cutSized(data); err != nil {
			return err
		}
	}
	return l.open(levels[0], levels[1], data, header.Encoding)
}

func (r *Reader) openV2(l *leaf, header *format.DataPageHeaderV2, data []byte, plain int) (err error) {
	if err := r.makeRoom(l, header.NumValues, plain); err != nil {
		return err
	}
	middle := int(header.RepetitionLevelsByteLength)
	end := middle + int(header.DefinitionLevelsByteLength)
	if middle < 0 || end < middle || end > min(len(data), plain) {
		return damaged("the levels of %q lie outside their page", l.stored.Name)
	}
	rest := data[end:]
	if !header.IsCompressed.Valid || header.IsCompressed.V {
		if rest, err = decompress(l.chunk.codec, rest, plain-end); err != nil {
			return err
		}
	}
	return l.open(data[:middle], data[middle:end], rest, header.Encoding)
}

func cutSized(data []byte) (sized, rest []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

func readLevels(data []byte, most byte, count int) ([]byte, error) {
	if most == 0 {
		return nil, nil
	}
	return readRuns[byte](data, bits.Len8(most), count, uint64(most)+1)
}

// open decodes a page.
func (l *leaf) open(repetitions, definitions, data []byte, encoding format.Encoding) (err error) {
	c := &l.chunk
	if c.repetitions, err = readLevels(repetitions, l.stored.repetition, c.count); err != nil {
		return err
	}
	if c.definitions, err = readLevels(definitions, l.stored.definition, c.count); err != nil {
		return err
	}
	present := c.count
	for _, level := range c.definitions {
		if level < l.stored.definition {
			present--
		}
	}
	switch c.indexes = nil; {
	case present == 0:
	case encoding == format.Plain:
		c.values, err = readPlain(l.stored, data, present)
	case encoding == format.RLEDictionary || encoding == format.PlainDictionary: //nolint:staticcheck // files still have the old name
		if c.values = c.dictionary; c.dictionary == nil || len(data) == 0 {
			return damaged("a page of %q lacks its dictionary or its values", l.stored.Name)
		}
		c.indexes, err = readRuns[uint32](data[1:], int(data[0]), present, uint64(c.dictionary.count))
	case encoding == format.RLE && l.stored.Type.V == format.Boolean:
		if data, _, err = cutSized(data); err == nil {
			c.values = &values{width: 1, count: present}
			c.values.data, err = readRuns[byte](data, 1, present, 2)
		}
	default:
		err = unsupported(encoding)
	}
	return err
}

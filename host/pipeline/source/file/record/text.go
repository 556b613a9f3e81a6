package record

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// The values of Position.Guess.
const (
	guessUTF8    = "utf-8"
	guessWestern = "windows-1252"
)

var (
	byteOrderMark = []byte("\ufeff")
	replacement   = []byte("\ufffd")
)

var foreign = map[string]string{
	"PK\x03\x04":       "a zip archive or an Excel workbook; unpack it, or save it as CSV",
	"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
	"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
	"\xfd7zXZ":         "compressed with xz; unpack it, or use gzip",
	"BZh91AY":          "compressed with bzip2; unpack it, or use gzip",
	"PAR1\x15":         "a Parquet file, and only CSV, TSV and JSON lines are read",
	"\xff\xfe\x00\x00": "in UTF-32; save it as UTF-8",
}

// unwrap puts gzip and the encodings whose bytes cannot be split as ASCII between the file and r.src.
// The others are decoded record by record, so that a guess does not move any position.
func (r *Reader) unwrap(declared encoding.Encoding) error {
	buffered := bufio.NewReader(r.file)
	if head, _ := buffered.Peek(2); string(head) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return r.explain(err)
		}
		buffered, r.wrapped = bufio.NewReader(unzipped), true
		if _, err := buffered.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return r.explain(err)
		}
	}
	head, _ := buffered.Peek(8)
	for magic, what := range foreign {
		if bytes.HasPrefix(head, []byte(magic)) {
			return errors.New("it is " + what)
		}
	}
	zeros := func(i int) bool { return declared == nil && len(head) >= 4 && head[i] == 0 && head[i+2] == 0 }
	switch {
	case bytes.HasPrefix(head, byteOrderMark):
		declared = unicode.UTF8
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || zeros(1):
		declared = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(head, []byte("\xfe\xff")) || zeros(0):
		declared = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	r.src, r.guessing = buffered, declared == nil
	if r.charmap, _ = declared.(*charmap.Charmap); r.charmap == nil && declared != nil && declared != unicode.UTF8 {
		r.src, r.wrapped, r.transcoded = declared.NewDecoder().Reader(buffered), true, true
	}
	return nil
}

func (r *Reader) explain(err error) error {
	switch {
	case !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case r.options.Final():
		return errors.New("the gzip data ends too soon, so the file is incomplete; copy it again")
	}
	return ErrUnfinished
}

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// western reports whether text, which is not UTF-8, could be Windows-1252. Other scripts give long runs
// of bytes above 127, and a damaged UTF-8 text still has whole characters.
func western(text []byte) bool {
	run := 0
	for i, c := range text {
		if run++; c < utf8.RuneSelf {
			run = 0
		} else if _, size := utf8.DecodeRune(text[i:]); run > 3 || size > 1 || bytes.IndexByte([]byte("\x81\x83\x8d\x8f\x90\x9d"), c) >= 0 {
			return false
		}
	}
	return true
}

// Decode makes a record's cells UTF-8, or sets its Fault. Unless the encoding is known, the first record
// that is not ASCII decides between UTF-8 and Windows-1252. Next calls it for the records that it returns.
func (r *Reader) Decode(record *Record) error {
	const remedy = `; source property "encoding" names the file's encoding`
	if r.transcoded {
		if bytes.Contains(record.Raw, replacement) {
			record.Fault = errors.New("it has bytes that are no text in the file's encoding, or U+FFFD, which stands for such bytes")
		}
		return nil
	} else if isASCII(record.Raw) {
		return nil
	}
	valid, table := utf8.Valid(record.Raw), r.charmap
	if r.guessing && r.guess == "" {
		if r.guess = guessUTF8; !valid {
			if !western(record.Raw) {
				return fmt.Errorf("line %d is not UTF-8 and does not look like Windows-1252%s, such as windows-1251 or shift_jis", record.Line, remedy)
			}
			r.guess = guessWestern
		}
	}
	if r.guessing && r.guess == guessWestern {
		if table = charmap.Windows1252; valid {
			record.Fault = errors.New("it is UTF-8, and earlier lines are not" + remedy)
			return nil
		}
	}
	if table == nil {
		if !valid {
			record.Fault = errors.New("it is not UTF-8" + remedy)
		}
		return nil
	}
	for i := range record.Cells {
		text, _ := table.NewDecoder().Bytes(record.Cells[i].Text)
		if record.Cells[i].Text = text; bytes.Contains(text, replacement) {
			record.Fault = fmt.Errorf("it has a byte that %s does not have%s", table, remedy)
		}
	}
	return nil
}

// Guessed reports whether the file is being read as Windows-1252 without anything that says so.
func (r *Reader) Guessed() bool { return r.guessing && r.guess == guessWestern }

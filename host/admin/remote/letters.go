package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sinkhost/sinkhost/host/sink/operator"
)

// ReadLetters reads an export of dead letters, from standard input if path is "-". It may have been
// through an editor or a shell: saved with a byte-order mark or as UTF-16, or spread over more lines.
func ReadLetters(path string) (letters []operator.Letter, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	for {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")
		if len(rest) == 0 {
			return letters, nil
		}
		var letter operator.Letter
		err := errNotALetter
		if rest[0] == '{' {
			err = decoder.Decode(&letter)
		}
		if err == nil && !utf8.Valid(letter.Row) { // JSON would turn the bytes into U+FFFD without a word
			err = errNotUTF8
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, 1+bytes.Count(text[:len(text)-len(rest)], []byte("\n")), err)
		}
		letters = append(letters, letter)
	}
}

var (
	errNotALetter = errors.New("expected one letter a line, each a JSON object as export writes it")
	errNotUTF8    = errors.New("the text is not UTF-8; save the file as UTF-8")
)

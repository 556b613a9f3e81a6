package jsonrow

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is one field of an object.
type Member struct {
	// Name has no quotes or escapes.
	Name []byte
	// Value is valid JSON without space around it, or a Document. It is nil for a value that an update
	// left unchanged.
	Value []byte
}

const documentMark = 0

// Document makes a Member's value of valid JSON that a jsonb or text column is to hold as it is written,
// even if it is null or a string.
func Document(json []byte) []byte { return append([]byte{documentMark}, json...) }

// Splitter takes JSON apart without allocating. It refuses what parsers disagree about: bytes that are
// not UTF-8, half a surrogate pair, a name that an object has twice, and text after the value. Its zero
// value is ready, and it is not for two goroutines at once.
type Splitter struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	members []Member
}

// Members returns the fields of an object. They borrow its bytes and last until the next call.
func (s *Splitter) Members(object []byte) ([]Member, error) {
	var flat bool
	if s.members, flat = splitFlat(s.members[:0], object); flat {
		return s.members, nil
	}
	return s.split(object, '{', '}')
}

// Elements is Members for an array. The names are empty.
func (s *Splitter) Elements(array []byte) ([]Member, error) { return s.split(array, '[', ']') }

func (s *Splitter) split(text []byte, opening, closing jsontext.Kind) ([]Member, error) {
	s.input = *bytes.NewBuffer(text) // the decoder reads a bytes.Buffer in place
	s.decoder.Reset(&s.input)
	s.members = s.members[:0]
	if first, err := s.decoder.ReadToken(); err != nil {
		return nil, invalid(err)
	} else if first.Kind() != opening && opening == '{' {
		return nil, fmt.Errorf("%.60q is not a JSON object", text)
	} else if first.Kind() != opening {
		return nil, fmt.Errorf("%.60q is not a JSON array", text)
	}
	for s.decoder.PeekKind() != closing {
		var member Member
		var err error
		if opening == '{' {
			if member.Name, err = s.decoder.ReadValue(); err != nil {
				return nil, invalid(err)
			}
			member.Name = Unquote(member.Name)
		}
		if member.Value, err = s.decoder.ReadValue(); err != nil {
			return nil, invalid(err)
		}
		s.members = append(s.members, member)
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, invalid(err)
	}
	if rest := bytes.TrimLeft(text[s.decoder.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return nil, fmt.Errorf("it is not valid JSON: %.20q follows the value", rest)
	}
	return s.members, nil
}

func invalid(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is not valid JSON: it ends too soon")
	case ok && errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("field %.100q occurs twice in one object", syntax.JSONPointer.LastToken())
	case ok:
		return fmt.Errorf("it is not valid JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return fmt.Errorf("it is not valid JSON: %w", err)
}

// Unquote returns the text of a valid JSON string. It copies only if there are escapes.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // it is valid
	return text
}

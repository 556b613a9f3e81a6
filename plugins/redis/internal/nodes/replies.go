package nodes

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
)

var errGarbled = errors.New("the reply is not one that Redis gives to such a command")

// errorReply is a redis.Error.
type errorReply string

func (e errorReply) Error() string { return string(e) }

func (errorReply) RedisError() {}

// replies reads what RESP2 answers to writes: a status, a number, an id or an error, and for EXEC an array of those.
type replies struct{ *bufio.Reader }

// line returns a reply's type, and the rest of its first line until the next read.
func (r replies) line() (kind byte, text []byte, err error) {
	line, err := r.ReadSlice('\n')
	if err != nil {
		return 0, nil, err
	} else if len(line) < 4 || line[len(line)-2] != '\r' {
		return 0, nil, errGarbled
	}
	return line[0], line[1 : len(line)-2], nil
}

// one reads the reply to a command other than EXEC. An error reply is a refusal.
func (r replies) one() (refusal, err error) {
	kind, text, err := r.line()
	switch {
	case err != nil || kind == '+' || kind == ':':
		return nil, err
	case kind == '-':
		return errorReply(text), nil
	case kind == '$' && text[0] != '-': // an entry's id, which is one line
		_, _, err = r.line()
		return nil, err
	}
	return nil, errGarbled
}

// ok reads a reply that must not be an error.
func (r replies) ok() error {
	refusal, err := r.one()
	return errors.Join(refusal, err)
}

// number reads a reply of the given type, which is a count.
func (r replies) number(want byte) (n int, refusal, err error) {
	kind, text, err := r.line()
	if err != nil {
		return 0, nil, err
	} else if kind == '-' {
		return 0, errorReply(text), nil
	}
	if n, err = strconv.Atoi(string(text)); err != nil || kind != want {
		return 0, nil, errGarbled
	}
	return n, nil, nil
}

// transaction reads the replies from MULTI to EXEC. It returns a refusal if no command was carried out, and
// an error if some may have been and not all were.
func (r replies) transaction(commands int) (refusal, err error) {
	if err := r.ok(); err != nil { // so the commands ran one by one
		return nil, err
	}
	notQueued, _, err := r.several(commands)
	if err != nil {
		return nil, err
	}
	results, discarded, err := r.number('*')
	switch {
	case err != nil:
		return nil, err
	case discarded != nil && notQueued != nil:
		return notQueued, nil
	case discarded != nil:
		return discarded, nil
	case results != commands || notQueued != nil:
		return nil, fmt.Errorf("EXEC answered for %d of %d commands", results, commands)
	}
	refusal, refused, err := r.several(commands)
	if err == nil && refused > 0 && refused < commands {
		return nil, refusal
	}
	return refusal, err
}

// several returns the first refusal among n replies, and how many there are.
func (r replies) several(n int) (first error, refused int, err error) {
	for range n {
		refusal, err := r.one()
		if err != nil {
			return nil, 0, err
		} else if refusal == nil {
			continue
		}
		if refused++; first == nil {
			first = refusal
		}
	}
	return first, refused, nil
}

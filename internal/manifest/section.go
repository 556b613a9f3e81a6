package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	wasmHeader    = "\x00asm\x01\x00\x00\x00"
	customSection = 0
	maxSize       = 1 << 20
	// signatureSection is the name of the custom section that holds a module's signatures.
	signatureSection = "sinkhost.signatures"
)

// ErrUnfinished is in the chain of an error that the start of a good module would give too.
var ErrUnfinished = errors.New("the module is unfinished")

type unfinished string

func (u unfinished) Error() string { return string(u) }

func (unfinished) Unwrap() error { return ErrUnfinished }

// Embed returns the module with m as its only manifest, and without signatures, which would no longer hold.
func Embed(module []byte, m *abi.Manifest) ([]byte, error) {
	out := []byte(wasmHeader)
	err := eachSection(module, func(s section) {
		if s.isCode() {
			out = append(out, s.whole...)
		}
	})
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return appendSection(out, abi.ManifestSection, text), nil
}

// Extract returns a module's manifest, without compiling anything.
func Extract(module []byte) (*abi.Manifest, error) {
	var found [][]byte
	err := eachSection(module, func(s section) {
		if s.name == abi.ManifestSection {
			found = append(found, s.payload)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, unfinished("the module has no manifest; build it with `sinkhost plugin build`")
	case len(found) > 1:
		return nil, errors.New("the module has more than one manifest")
	case len(found[0]) > maxSize:
		return nil, fmt.Errorf("the module's manifest is larger than %d bytes", maxSize)
	}
	m := &abi.Manifest{}
	if err = json.Unmarshal(found[0], m); err == nil {
		err = check(m)
	}
	if err != nil {
		return nil, fmt.Errorf("the module's manifest: %w", err)
	}
	return m, nil
}

// CodeDigest returns the SHA-256, in hex, of a module without its manifest and its signatures. Versions
// that differ only there can share their compiled code.
func CodeDigest(module []byte) string {
	sum := sha256.New()
	err := eachSection(module, func(s section) {
		if s.isCode() {
			sum.Write(s.whole)
		}
	})
	if err != nil { // it must not pass for the module that it starts with
		sum.Write(module)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// CutSignatures returns all of a module's bytes before its signatures, and their section's payload, which
// is nil if it has none. The two determine every byte of the module.
func CutSignatures(module []byte) (signed, payload []byte, err error) {
	at, end := len(wasmHeader), len(module)
	err = eachSection(module, func(s section) {
		if s.name == signatureSection && payload == nil {
			end, payload = at, s.payload
		}
		at += len(s.whole)
	})
	switch {
	case err != nil:
		return nil, nil, err
	case payload != nil && !bytes.Equal(module[end:], appendSection(nil, signatureSection, payload)):
		return nil, nil, errors.New("something was added after its signatures, or their section was written anew")
	}
	return module[:end:end], payload, nil
}

// WithSignatures undoes CutSignatures.
func WithSignatures(signed, payload []byte) []byte {
	return appendSection(slices.Clip(signed), signatureSection, payload)
}

func appendSection(module []byte, name string, payload []byte) []byte {
	body := slices.Concat([]byte{byte(len(name))}, []byte(name), payload)
	return append(binary.AppendUvarint(append(module, customSection), uint64(len(body))), body...)
}

// section has a name and a payload only if it is a manifest or signatures.
type section struct {
	whole, payload []byte
	name           string
}

func (s section) isCode() bool { return s.name == "" }

func eachSection(module []byte, visit func(section)) error {
	rest, ok := bytes.CutPrefix(module, []byte(wasmHeader))
	if len(module) < len(wasmHeader) && wasmHeader[:len(module)] == string(module) {
		return unfinished("the file is not a core WebAssembly module: it is empty or cut short")
	} else if !ok {
		return errors.New("the file is not a core WebAssembly module")
	}
	for len(rest) > 0 {
		body, after, ok := cutSized(rest[1:])
		if !ok {
			return unfinished("the module is cut short")
		}
		s := section{whole: rest[:len(rest)-len(after)]}
		name, payload, named := cutSized(body)
		if rest[0] == customSection && named && (string(name) == abi.ManifestSection || string(name) == signatureSection) {
			s.name, s.payload = string(name), payload
		}
		visit(s)
		rest = after
	}
	return nil
}

// cutSized splits off bytes that follow their LEB128 length.
func cutSized(b []byte) (item, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n : n+int(size)], b[n+int(size):], true
}

package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	wasmHeader    = "\x00asm\x01\x00\x00\x00"
	customSection = 0
	maxSize       = 1 << 20
)

// ErrUnfinished is in the chain of an error that the start of a good module would give too.
var ErrUnfinished = errors.New("the module is unfinished")

type unfinished string

func (u unfinished) Error() string { return string(u) }

func (unfinished) Unwrap() error { return ErrUnfinished }

// Embed returns the module with m as its only manifest.
func Embed(module []byte, m *abi.Manifest) ([]byte, error) {
	out := []byte(wasmHeader)
	err := eachSection(module, func(whole, manifest []byte) {
		if manifest == nil {
			out = append(out, whole...)
		}
	})
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	body := append(sectionName(), text...)
	return append(binary.AppendUvarint(append(out, customSection), uint64(len(body))), body...), nil
}

// Extract returns a module's manifest, without compiling anything.
func Extract(module []byte) (*abi.Manifest, error) {
	var found [][]byte
	err := eachSection(module, func(_, manifest []byte) {
		if manifest != nil {
			found = append(found, manifest)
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

// CodeDigest returns the SHA-256, in hex, of a module without its manifest. Versions that differ only
// there can share their compiled code.
func CodeDigest(module []byte) string {
	sum := sha256.New()
	err := eachSection(module, func(whole, manifest []byte) {
		if manifest == nil {
			sum.Write(whole)
		}
	})
	if err != nil { // it must not pass for the module that it starts with
		sum.Write(module)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func sectionName() []byte {
	return append([]byte{byte(len(abi.ManifestSection))}, abi.ManifestSection...)
}

// eachSection passes each section's bytes, and its payload if it is a manifest.
func eachSection(module []byte, visit func(whole, manifest []byte)) error {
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
		name, payload, named := cutSized(body)
		if rest[0] != customSection || !named || string(name) != abi.ManifestSection {
			payload = nil
		}
		visit(rest[:len(rest)-len(after)], payload)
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

package trust

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

const (
	// format is the first byte of the section.
	format = 1
	// domain keeps a signature from meaning anything elsewhere, also in another format.
	domain        = "sinkhost module signature 1\n"
	entrySize     = ed25519.PublicKeySize + ed25519.SignatureSize
	maxSignatures = 16
)

// entry is a public key followed by its signature.
type entry []byte

func (e entry) public() ed25519.PublicKey { return ed25519.PublicKey(e[:ed25519.PublicKeySize]) }

func byKey(a, b entry) int { return slices.Compare(a.public(), b.public()) }

func message(signed []byte) []byte {
	sum := sha256.Sum256(signed)
	return append([]byte(domain), sum[:]...)
}

// verified returns a module without its signatures, and those, if every one holds.
func verified(module []byte) (signed []byte, entries []entry, err error) {
	signed, payload, err := manifest.CutSignatures(module)
	switch {
	case err != nil || payload == nil:
		return signed, nil, err
	case len(payload) > 0 && payload[0] != format:
		return nil, nil, fmt.Errorf("its signatures have format %d, and this sinkhost reads format %d", payload[0], format)
	case len(payload) < entrySize || len(payload)%entrySize != 1 || len(payload)/entrySize > maxSignatures:
		return nil, nil, errors.New("the section of its signatures is damaged")
	}
	text := message(signed)
	for e := range slices.Chunk(entry(payload[1:]), entrySize) {
		if len(entries) > 0 && byKey(entries[len(entries)-1], e) >= 0 {
			return nil, nil, errors.New("its signatures are repeated or out of order")
		} else if !ed25519.Verify(e.public(), text, e[ed25519.PublicKeySize:]) {
			return nil, nil, errors.New("it was changed after it was signed")
		}
		entries = append(entries, e)
	}
	return signed, entries, nil
}

// Signers returns the keys that have signed a module, in order. If one signature fails, none counts, and
// the error says why.
func Signers(module []byte) (keys []Key, err error) {
	_, entries, err := verified(module)
	for _, e := range entries {
		keys = append(keys, keyOf(e.public()))
	}
	return keys, err
}

// Sign adds a signature to those that a module has. Signing twice with one key gives the same bytes.
func Sign(module []byte, private ed25519.PrivateKey) ([]byte, error) {
	signed, entries, err := verified(module)
	if err != nil {
		return nil, fmt.Errorf("%w; sign the module as it was built", err)
	}
	own := entry(slices.Concat(private.Public().(ed25519.PublicKey), ed25519.Sign(private, message(signed))))
	if at, has := slices.BinarySearchFunc(entries, own, byKey); !has {
		entries = slices.Insert(entries, at, own)
	}
	if len(entries) > maxSignatures {
		return nil, fmt.Errorf("a module has at most %d signatures", maxSignatures)
	}
	return manifest.WithSignatures(signed, append([]byte{format}, slices.Concat(entries...)...)), nil
}

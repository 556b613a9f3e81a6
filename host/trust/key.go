// Package trust signs modules, verifies their signatures, and says whose signatures a host or a tenant
// requires. docs/distribution.md specifies the format.
package trust

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	keyPrefix  = "ed25519:"
	maxKeyFile = 1 << 20
	// These are the types of PEM block that openssl writes.
	privateBlock, publicBlock = "PRIVATE KEY", "PUBLIC KEY"
)

// Key is a public key as people see it: "ed25519:" and its 32 bytes in lower-case hex.
type Key string

func keyOf(public ed25519.PublicKey) Key { return Key(keyPrefix + hex.EncodeToString(public)) }

// Public returns the key that verifies what a private one signs.
func Public(private ed25519.PrivateKey) Key { return keyOf(private.Public().(ed25519.PublicKey)) }

// Abbreviate lists keys by their first twelve digits.
func Abbreviate(keys []Key) string {
	var short []string
	for _, key := range keys {
		short = append(short, fmt.Sprintf("%.*s", len(keyPrefix)+12, key))
	}
	return strings.Join(short, ", ")
}

// Generate returns a new pair as PEM: PKCS #8 and SubjectPublicKeyInfo.
func Generate() (key Key, privatePEM, publicPEM []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", nil, nil, err
	}
	privateDER, privateErr := x509.MarshalPKCS8PrivateKey(private)
	publicDER, publicErr := x509.MarshalPKIXPublicKey(public)
	return keyOf(public), pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: privateDER}),
		pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: publicDER}), errors.Join(privateErr, publicErr)
}

// ReadKeyFile reads a file of keys, which may be a pipe, so that a private key need not touch the disk.
func ReadKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if len(text) > maxKeyFile {
		return nil, fmt.Errorf("%s is too large to be a file of keys", path)
	}
	return text, err
}

var errKeyAsPath = errors.New("give the path of a key's file, not its text")

// LoadPrivate reads the private key in a file.
func LoadPrivate(path string) (ed25519.PrivateKey, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, errKeyAsPath
	}
	text, err := ReadKeyFile(path)
	if err != nil {
		return nil, err
	}
	switch block, _ := pem.Decode(text); {
	case block == nil:
	case block.Type == publicBlock:
		return nil, fmt.Errorf("%s is a public key, and signing takes the private one", path)
	case block.Type == "ENCRYPTED "+privateBlock:
		return nil, fmt.Errorf("%s is encrypted; pass it through `openssl pkey -in FILE`, as in --key <(openssl pkey -in FILE)", path)
	case block.Type == privateBlock:
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // its errors speak of ASN.1
		if private, ok := parsed.(ed25519.PrivateKey); ok {
			return private, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key in PEM; `sinkhost plugin keygen` makes one", path)
}

// Load returns the public keys that a flag or a setting names: a Key itself, or else a file, which read reads.
func Load(name string, read func(path string) ([]byte, error)) (keys []Key, err error) {
	if digits, ok := strings.CutPrefix(name, keyPrefix); ok {
		public, err := hex.DecodeString(digits)
		if err != nil || len(public) != ed25519.PublicKeySize {
			return nil, fmt.Errorf("a key is %s and 64 hex digits, as `sinkhost plugin inspect` prints it", keyPrefix)
		}
		return []Key{keyOf(public)}, nil
	} else if strings.Contains(name, "-----BEGIN") {
		return nil, errKeyAsPath
	}
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, privateBlock) {
			return nil, fmt.Errorf("%s holds a private key; give the public one, which `openssl pkey -pubout` can make from it", name)
		}
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if public, ok := parsed.(ed25519.PublicKey); ok && block.Type == publicBlock {
			keys = append(keys, keyOf(public))
		}
	}
	// The decoder passes over a damaged block, whose key would then be missed only when it is needed.
	if len(keys) == 0 || len(keys) != strings.Count(string(text), "-----BEGIN") {
		return nil, fmt.Errorf("%s must hold Ed25519 public keys in PEM, and no other block", name)
	}
	return keys, nil
}

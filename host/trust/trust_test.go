package trust

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func seeded(n byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32)) }

const header = "\x00asm\x01\x00\x00\x00"

var (
	acme     = &abi.Manifest{Name: "acme", Version: "1", ABI: abi.Version, Guarantee: abi.AtLeastOnce, SinkTypes: []abi.SinkType{abi.Upsert}}
	unsigned = must(manifest.Embed([]byte(header+"\x05\x03\x01\x00\x01"), acme))
	once     = must(Sign(unsigned, seeded(1)))
	twice    = must(Sign(once, seeded(2)))
)

func TestSeveralKeysSignOneModule(t *testing.T) {
	if got := must(Signers(unsigned)); got != nil {
		t.Errorf("an unsigned module has the signers %v", got)
	}
	if got, want := must(Signers(twice)), slices.Sorted(slices.Values([]Key{Public(seeded(1)), Public(seeded(2))})); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if other := must(Sign(must(Sign(must(Sign(unsigned, seeded(2))), seeded(1))), seeded(2))); !bytes.Equal(other, twice) {
		t.Error("the order of signing, or signing again, changes the bytes")
	}
	if manifest.CodeDigest(twice) != manifest.CodeDigest(unsigned) {
		t.Error("a signed module would be compiled again")
	}
	if !bytes.Equal(must(manifest.Embed(twice, acme)), unsigned) {
		t.Error("embedding a manifest keeps signatures")
	}
	full := unsigned
	for n := range byte(maxSignatures) {
		full = must(Sign(full, seeded(n)))
	}
	_, err := Sign(full, seeded(99))
	wantError(t, err, "at most 16")
}

func TestEveryBitIsCovered(t *testing.T) {
	for bit := range 8 * len(twice) {
		changed := slices.Clone(twice)
		changed[bit/8] ^= 1 << (bit % 8)
		if signers, _ := Signers(changed); signers != nil {
			t.Fatalf("bit %d can change", bit)
		}
	}
	for size := range len(twice) {
		if signers, _ := Signers(twice[:size]); signers != nil {
			t.Fatalf("the first %d bytes pass", size)
		}
	}
}

func TestNothingCanBeAdded(t *testing.T) {
	section := once[len(unsigned):]
	payload := section[len(section)-entrySize-1:]
	aManifest := must(manifest.Embed([]byte(header), acme))[len(header):]
	both := twice[len(twice)-2*entrySize:]
	for name, c := range map[string]struct {
		module []byte
		words  string
	}{
		"a byte":                  {slices.Concat(once, []byte{0}), "cut short"},
		"a section":               {slices.Concat(once, []byte("\x00\x02\x01x")), "added after"},
		"a manifest after":        {slices.Concat(once, aManifest), "added after"},
		"a manifest before":       {slices.Concat(unsigned, aManifest, section), "changed after"},
		"the signatures again":    {slices.Concat(once, section), "added after"},
		"a padded length":         {slices.Concat(unsigned, []byte{0, section[1] | 0x80, 0}, section[2:]), "written anew"},
		"a byte in the section":   {manifest.WithSignatures(unsigned, slices.Concat(payload, []byte{0})), "damaged"},
		"no format":               {manifest.WithSignatures(unsigned, nil), "damaged"},
		"no entry":                {manifest.WithSignatures(unsigned, []byte{format}), "damaged"},
		"a repeated entry":        {manifest.WithSignatures(unsigned, slices.Concat(payload, payload[1:])), "repeated"},
		"entries out of order":    {manifest.WithSignatures(unsigned, slices.Concat([]byte{format}, both[entrySize:], both[:entrySize])), "out of order"},
		"an entry that is filler": {manifest.WithSignatures(unsigned, slices.Concat(payload, bytes.Repeat([]byte{0xff}, entrySize))), "changed after"},
		"a later format":          {manifest.WithSignatures(unsigned, []byte{2}), "format 2"},
	} {
		t.Run(name, func(t *testing.T) {
			signers, err := Signers(c.module)
			if wantError(t, err, c.words); signers != nil {
				t.Errorf("it has the signers %v", signers)
			}
			_, err = Sign(c.module, seeded(3))
			wantError(t, err, c.words)
		})
	}
}

// The only modules that pass for a key are the ones that it has signed.
func FuzzSigners(f *testing.F) {
	f.Add(unsigned)
	f.Add(once)
	f.Add(twice)
	f.Fuzz(func(t *testing.T, module []byte) {
		signers, err := Signers(module)
		if err != nil && signers != nil || slices.Contains(signers, Public(seeded(1))) && !bytes.Equal(module, once) && !bytes.Equal(module, twice) {
			t.Fatalf("got %v and %v", signers, err)
		}
		if err == nil && len(signers) < maxSignatures {
			signed := must(Sign(module, seeded(3)))
			if !slices.Contains(must(Signers(signed)), Public(seeded(3))) || manifest.CodeDigest(signed) != manifest.CodeDigest(module) {
				t.Fatal("a new signature does not hold, or changes the code")
			}
		}
	})
}

func TestLoad(t *testing.T) {
	first, private, public, _ := Generate()
	second, _, another, _ := Generate()
	from := func(text ...[]byte) ([]Key, error) {
		return Load("file", func(string) ([]byte, error) { return slices.Concat(text...), nil })
	}
	if got := must(from([]byte("# release\n"), public, another)); !slices.Equal(got, []Key{first, second}) {
		t.Errorf("got %v", got)
	}
	if got := must(Load(keyPrefix+strings.ToUpper(string(first[len(keyPrefix):])), nil)); got[0] != first {
		t.Errorf("got %v", got)
	}
	_, err := from(private)
	wantError(t, err, "holds a private key")
	_, err = from()
	wantError(t, err, "must hold Ed25519 public keys")
	_, err = from(public, another[:60])
	wantError(t, err, "must hold Ed25519 public keys")
	_, err = Load(string(first[:20]), nil)
	wantError(t, err, "64 hex digits")
	_, err = LoadPrivate(string(private))
	wantError(t, err, "not its text")
}

// The bytes are laid out here from the documentation alone.
func TestOpenSSLAgrees(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("install openssl")
	}
	dir := t.TempDir()
	write := func(name string, content []byte) { must(0, os.WriteFile(filepath.Join(dir, name), content, 0o600)) }
	openssl := func(args string) []byte {
		cmd := exec.Command("openssl", strings.Fields(args)...)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		return must(cmd.Output())
	}
	_, private, public, _ := Generate()
	if write("ours", private); !bytes.Equal(openssl("pkey -in ours -pubout"), public) {
		t.Error("openssl finds another public key in our private one")
	}
	write("theirs", openssl("genpkey -algorithm ed25519"))
	sum := sha256.Sum256(unsigned)
	write("message", append([]byte("sinkhost module signature 1\n"), sum[:]...))
	der := openssl("pkey -in theirs -pubout -outform DER")
	theirs := slices.Concat(unsigned, []byte("\x00\x75\x13sinkhost.signatures\x01"), der[len(der)-32:], openssl("pkeyutl -sign -rawin -inkey theirs -in message"))
	if !bytes.Equal(must(Sign(unsigned, must(LoadPrivate(filepath.Join(dir, "theirs"))))), theirs) {
		t.Error("openssl signs differently")
	}
	if keys := must(Load("", func(string) ([]byte, error) { return openssl("pkey -in theirs -pubout"), nil })); !slices.Equal(must(Signers(theirs)), keys) {
		t.Error("openssl's signature does not verify")
	}
	write("ec", openssl("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256"))
	_, err := LoadPrivate(filepath.Join(dir, "ec"))
	wantError(t, err, "not an Ed25519 private key")
}

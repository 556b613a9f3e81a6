package jsonrow

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

const flatObject = `{"id":-120, "é": "a longer text, with ü and }","n":null,"t":true,"f":false,"x":0.50,"i":0,"di":""}` + "\r\n"

// agrees reports whether the short way took the text, and fails unless the decoder reads the same.
func agrees(t *testing.T, text []byte) bool {
	t.Helper()
	got, flat := splitFlat(nil, text)
	if want, err := new(Splitter).split(text, '{', '}'); flat && (err != nil || !reflect.DeepEqual(got, want)) {
		t.Fatalf("%q gave %q, and the decoder %q, %v", text, got, want, err)
	}
	return flat
}

func TestFlatObjectsAreReadAsTheDecoderDoes(t *testing.T) {
	if !agrees(t, []byte(flatObject)) {
		t.Fatal("a flat object took the long way")
	}
	random, alphabet := rand.New(rand.NewPCG(1, 1)), []byte("{}[]\":,\\ \t\n\x00\x1f\x7f\xc3\xff-+.019eidnt")
	for range 50_000 {
		text := []byte(flatObject)
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			text = slices.Replace(text, at, at+random.IntN(2), alphabet[random.IntN(len(alphabet)):][:random.IntN(2)]...)
		}
		agrees(t, text)
		agrees(t, text[:random.IntN(len(text))])
	}
}

func FuzzFlatObjects(f *testing.F) {
	f.Add([]byte(flatObject))
	f.Fuzz(func(t *testing.T, text []byte) { agrees(t, text) })
}

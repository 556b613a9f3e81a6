package test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of TestParsersUnderSanitizers")
	rounds = flag.Int("rounds", 1000, "how often TestParsersUnderSanitizers mutates each input")
)

var fragments = strings.Fields(`" \ \u \ud83c \udf0a \u0000 \u00e9 \n [ ] { } , : - 0 1 . e E + null true false "type" "list" "struct" "fields" = é`)

func mutateText(r *rand.Rand, text []byte) []byte {
	text = slices.Clone(text)
	for range 1 + r.IntN(3) {
		from := r.IntN(len(text) + 1)
		to := min(len(text), from+r.IntN(4))
		switch r.IntN(8) {
		case 0:
			text = text[:from]
		case 1:
			text = slices.Insert(text, from, byte(r.Uint32()))
		case 2:
			text = slices.Delete(text, from, to)
		default:
			text = slices.Replace(text, from, to, []byte(fragments[r.IntN(len(fragments))])...)
		}
	}
	return text
}

func mutateBatch(r *rand.Rand, laidOut []byte) []byte {
	laidOut = slices.Clone(laidOut)
	for range 1 + r.IntN(2) {
		word := laidOut[4*r.IntN(len(laidOut)/4):]
		old := binary.LittleEndian.Uint32(word)
		values := []uint32{0, old + 1, old - 1, old + 8, old - 8, uint32(len(laidOut)), uint32(len(laidOut)) - 8, 1 << 31, 1<<32 - 8, 1<<32 - 1, r.Uint32()}
		binary.LittleEndian.PutUint32(word, values[r.IntN(len(values))])
	}
	if r.IntN(20) == 0 {
		return laidOut[:r.IntN(len(laidOut))]
	}
	return laidOut
}

// The JSON parser must agree with Go's. Damaged messages and batches must be refused or be read within
// their bounds, and nothing may leak.
func TestParsersUnderSanitizers(t *testing.T) {
	built.NeedToolchain(t, "c")
	program := filepath.Join(t.TempDir(), "fuzz")
	compiler := exec.CommandContext(t.Context(), "cc", "-std=gnu11", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all",
		"-I..", "testdata/native/fuzz.c", "testdata/probe/show.c", "-o", program)
	if messages, err := compiler.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, messages)
	}

	type input struct {
		letter byte
		bytes  []byte
		want   string // or "" if either answer will do
	}
	r := rand.New(rand.NewPCG(*seed, 0))
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	inputs := []input{
		{'j', []byte(nested(256)), nested(256)}, {'j', []byte(nested(257)), "!"}, {'j', []byte(nested(1 << 20)), "!"},
		{'s', []byte(`{"later":[{}],"schema":{"columns":[{"name":"a","type":"int16","later":1}]}}`), "ok"},
		{'s', []byte(`{"schema":{"columns":[{"name":"a","type":"int512"}]}}`), "!"},
	}
	for _, text := range []string{
		asJSON(fullSink), asJSON(fullCommit), asJSON(alteration(t)), asJSON(abi.Abort{Stages: []string{stageA}}),
		`"\ud83c\udf0a \u20ac \u00e9 \u0000 \/\b\f\n\r\t\\\" \ud83c"`, ` [ -0.5e+10 , 0 , 12E3 , true , { "" : null } , [ ] ] `, `10`,
	} {
		inputs = append(inputs, input{'m', []byte(text), "ok"})
		for range *rounds {
			inputs = append(inputs, input{'j', mutateText(r, []byte(text)), ""}, input{'m', mutateText(r, []byte(text)), ""})
		}
	}
	for _, v := range vectors(t) {
		inputs = append(inputs, input{'s', []byte(asJSON(abi.Sink{Schema: v.Schema})), "ok"}, input{'b', v.bytes, "ok"})
		for range *rounds {
			inputs = append(inputs, input{'b', mutateBatch(r, v.bytes), ""})
		}
	}

	var stream []byte
	for _, in := range inputs {
		stream = append(binary.LittleEndian.AppendUint32(append(stream, in.letter), uint32(len(in.bytes))), in.bytes...)
	}
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stream), t.Output()
	printed, err := cmd.Output()
	rig.Must(t, err)
	answers := strings.Split(strings.TrimSuffix(string(printed), "\n"), "\n")
	if len(answers) != len(inputs) {
		t.Fatalf("%d answers to %d inputs", len(answers), len(inputs))
	}
	taken := map[byte]map[bool]int{'j': {}, 'm': {}, 's': {}, 'b': {}}
	for i, in := range inputs {
		answer := answers[i]
		taken[in.letter][answer != "!"]++
		switch {
		case in.want != "" && answer != in.want, in.want == "" && in.letter == 'j' && json.Valid(in.bytes) == (answer == "!"):
			t.Fatalf("%c %.300q gives %.300q", in.letter, in.bytes, answer)
		case in.letter == 'j' && answer != "!" && utf8.Valid(in.bytes):
			wantJSON(t, answer, string(in.bytes))
		}
	}
	for _, letter := range []byte("jmb") {
		if min(taken[letter][true], taken[letter][false]) < *rounds/10 {
			t.Errorf("the inputs %c are too one-sided: %v", letter, taken[letter])
		}
	}
}

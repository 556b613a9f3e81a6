package symbols_test

import (
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/sandbox/symbols"
	"github.com/sinkhost/sinkhost/test/built"
)

func sized(s string) string { return string(binary.AppendUvarint(nil, uint64(len(s)))) + s }

func module(names, lines, lineStrings string) *symbols.Table {
	custom := func(name, payload string) string { return "\x00" + sized(sized(name)+payload) }
	return symbols.Read([]byte("\x00asm\x01\x00\x00\x00" + custom("name", names) + custom(".debug_line", lines) + custom(".debug_line_str", lineStrings)))
}

func named(name string) string {
	return "\x00" + sized("module") + "\x01" + sized("\x01\x07"+sized(name))
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"main.__probe_.spin":                               "main.__probe_.spin",
		"_ZN4shop4Cart3addEi":                              "shop::Cart::add",
		"_ZN4core9panicking9panic_fmt17h0123456789abcdefE": "core::panicking::panic_fmt",
		"_RNvCs1234_5guest4pick":                           "guest::pick",
		"_ZN4core3ptr33drop_in_place$LT$guest..Shelf$GT$17hc8190df03c84ec96E.llvm.123": "core::ptr::drop_in_place<guest::Shelf>",
		"_Znonsense": "_Znonsense",
		"":           "function 7",
	} {
		if got := module(named(name), "", "").Name(7); got != want {
			t.Errorf("%q is spelled %q, not %q", name, got, want)
		}
	}
}

func customSections(wasm []byte) map[string][]byte {
	take := func(from *[]byte) []byte {
		size, n := binary.Uvarint(*from)
		taken := (*from)[n : n+int(size)]
		*from = (*from)[n+int(size):]
		return taken
	}
	sections := map[string][]byte{}
	for wasm = wasm[8:]; len(wasm) > 0; {
		id := wasm[0]
		wasm = wasm[1:]
		if payload := take(&wasm); id == 0 {
			name := string(take(&payload))
			sections[name] = payload
		}
	}
	return sections
}

func TestLinesAgreeWithTheStandardLibrary(t *testing.T) {
	built.NeedToolchain(t, "c")
	for _, version := range []string{"-gdwarf-3", "-gdwarf-4", "-gdwarf-5"} {
		output := filepath.Join(t.TempDir(), "guest.wasm")
		cmd := exec.Command("clang", "--target=wasm32-wasi", "-mexec-model=reactor", "-O1", "-w", version, "-o", output, "../testdata/crashes/guest.c")
		if messages, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, messages)
		}
		wasm, err := os.ReadFile(output)
		check(t, err)
		s := customSections(wasm)
		data, err := dwarf.New(s[".debug_abbrev"], nil, nil, s[".debug_info"], s[".debug_line"], nil, s[".debug_ranges"], s[".debug_str"])
		check(t, err)
		for _, name := range []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"} {
			check(t, data.AddSection(name, s[name]))
		}
		var offsets []int
		var want []string
		for units := data.Reader(); ; units.SkipChildren() {
			unit, err := units.Next()
			if check(t, err); unit == nil {
				break
			}
			rows, err := data.LineReader(unit)
			check(t, err)
			var last, next dwarf.LineEntry
			for ; rows != nil && rows.Next(&next) == nil; last = next {
				if last.Line > 0 && !last.EndSequence && last.Address < next.Address && next.Address < uint64(len(wasm)) {
					offsets, want = append(offsets, int(next.Address-1)), append(want, fmt.Sprintf("%s:%d", path.Base(last.File.Name), last.Line))
				}
			}
		}
		if len(offsets) < 20 {
			t.Fatalf("%s: only %d rows", version, len(offsets))
		}
		for n, got := range symbols.Read(wasm).Lines(offsets) {
			if path.Base(got) != want[n] {
				t.Errorf("%s: offset %d is at %q, not at %q", version, offsets[n], got, want[n])
			}
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzSections(f *testing.F) {
	long := func(s string) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(len(s)))) + s }
	const header, program = "\x01\x01\x01\xfb\x0e\x0d\x00\x01\x01\x01\x01\x00\x00\x00\x01\x00\x00\x01", "\x00\x05\x02\x05\x00\x00\x00\x01\x02\x09\x00\x01\x01"
	for _, lines := range []string{
		long("\x04\x00" + long(header+"src\x00\x00a.c\x00\x01\x00\x00\x00") + program),
		long("\x05\x00\x04\x00" + long(header+"\x01\x01\x08\x02/\x00src\x00"+"\x02\x01\x1f\x02\x0f\x02"+strings.Repeat("\x00\x00\x00\x00\x01", 2)) + program),
	} {
		if got := module("", lines, "a.c\x00").Lines([]int{4, 5, 14}); got[0] != "" || got[1] != "src/a.c:1" || got[2] != "" {
			f.Errorf("a seed gives %q", got)
		}
		f.Add(named("_ZN4shop4Cart3addEi"), "_RNvCs1234_5guest4pick", lines, "a.c\x00")
	}
	f.Fuzz(func(t *testing.T, names, name, lines, lineStrings string) {
		table := module(names, lines, lineStrings)
		for _, text := range append(table.Lines([]int{0, 5, 100}), table.Name(7), module(named(name), "", "").Name(7)) {
			if len(text) > 16<<10 {
				t.Errorf("a symbol has %d bytes", len(text))
			}
		}
	})
}

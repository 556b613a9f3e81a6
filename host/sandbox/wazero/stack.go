package wazero

import (
	"regexp"
	"strconv"

	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

// askForOffsets is three custom sections of DWARF 4 that put all code on one line. wazero prints the offset of a
// frame only beside its line, and the guest's own DWARF neither fits the rewritten code nor can be trusted.
const askForOffsets = "\x00\x1a\x0d.debug_abbrev" +
	"\x01\x11\x00" + "\x10\x17\x11\x01\x12\x01" + "\x00\x00\x00" + // a unit has stmt_list, low_pc and high_pc
	"\x00\x24\x0b.debug_info" +
	"\x14\x00\x00\x00\x04\x00\x00\x00\x00\x00\x04" + // length, version, abbreviations, size of an address
	"\x01" + "\x00\x00\x00\x00" + "\x01\x00\x00\x00" + "\xff\xff\xff\x7f" +
	"\x00\x30\x0b.debug_line" +
	"\x20\x00\x00\x00\x04\x00\x0f\x00\x00\x00" + // length, version, length of the header
	"\x01\x01\x01\x00\x01\x03\x00\x01" + "\x00" + "x\x00\x00\x00\x00\x00" + // two standard opcodes, no folder, one file
	"\x01" + "\x02\xff\xff\xff\xff\x07" + "\x01" + "\x00\x01\x01" // a row, advance_pc, a row, end_sequence

// frameLines is a frame of the guest's in wazero's stack trace. It has no text of the guest's, since a rewritten
// module has no names.
var frameLines = regexp.MustCompile(`(?m)^\t\.\$(\d+)\(.*(?:\n\t\t0x([0-9a-f]+):)?`)

// stackOf reads the frames from the text, which is the only form that wazero gives them in.
func (m *module) stackOf(err error) (stack []rewrite.Place) {
	for _, match := range frameLines.FindAllStringSubmatch(err.Error(), -1) {
		var place rewrite.Place
		place.Function, _ = strconv.Atoi(match[1])
		if offset, err := strconv.ParseInt(match[2], 16, 64); err == nil {
			place.Offset = m.codeStart + int(offset)
		}
		stack = append(stack, place)
	}
	return stack
}

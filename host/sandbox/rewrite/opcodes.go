package rewrite

import "strings"

// The instructions that need more than an entry in the tables below, or that the meter uses.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45
	opI32LtS       = 0x48
	opI32GtU       = 0x4b
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI64Mul       = 0x7e
	opI64ExtendU   = 0xad
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	prefixMisc     = 0xfc
	prefixVector   = 0xfd

	// After prefixMisc.
	opMemoryInit = 8
	opDataDrop   = 9
	opMemoryCopy = 10
	opMemoryFill = 11
	opTableInit  = 12
	opElemDrop   = 13
	opTableCopy  = 14
	opTableGrow  = 15
	opTableSize  = 16
	opTableFill  = 17

	// After prefixVector.
	opVectorConst = 12
	opShuffle     = 13

	// noResult is the type of a block without parameters or results.
	noResult = 0x40
)

// plain describes an instruction of a fixed type that names nothing. The zero value is none.
type plain struct {
	functionType
	// width is how many bytes of memory it touches; if any, it has an alignment and an offset.
	width uint8
	// lanes bounds its lane index, if it has one.
	lanes uint8
}

// run is the opcodes from first to last, which have one type, written as "parameters:results".
type run struct {
	first, last  int
	types        string
	width, lanes uint8
}

func tableOf(runs []run) (table [256]plain) {
	for _, r := range runs {
		params, results, _ := strings.Cut(r.types, ":")
		for op := r.first; op <= r.last; op++ {
			table[op] = plain{functionType{params, results}, r.width, r.lanes}
		}
	}
	return table
}

var scalarOps = tableOf([]run{
	// Loads and stores.
	{0x28, 0x28, "i:i", 4, 0}, {0x29, 0x29, "i:I", 8, 0}, {0x2a, 0x2a, "i:f", 4, 0}, {0x2b, 0x2b, "i:F", 8, 0},
	{0x2c, 0x2d, "i:i", 1, 0}, {0x2e, 0x2f, "i:i", 2, 0},
	{0x30, 0x31, "i:I", 1, 0}, {0x32, 0x33, "i:I", 2, 0}, {0x34, 0x35, "i:I", 4, 0},
	{0x36, 0x36, "ii:", 4, 0}, {0x37, 0x37, "iI:", 8, 0}, {0x38, 0x38, "if:", 4, 0}, {0x39, 0x39, "iF:", 8, 0},
	{0x3a, 0x3a, "ii:", 1, 0}, {0x3b, 0x3b, "ii:", 2, 0},
	{0x3c, 0x3c, "iI:", 1, 0}, {0x3d, 0x3d, "iI:", 2, 0}, {0x3e, 0x3e, "iI:", 4, 0},
	// Comparisons.
	{0x45, 0x45, "i:i", 0, 0}, {0x46, 0x4f, "ii:i", 0, 0}, {0x50, 0x50, "I:i", 0, 0}, {0x51, 0x5a, "II:i", 0, 0},
	{0x5b, 0x60, "ff:i", 0, 0}, {0x61, 0x66, "FF:i", 0, 0},
	// Arithmetic.
	{0x67, 0x69, "i:i", 0, 0}, {0x6a, 0x78, "ii:i", 0, 0}, {0x79, 0x7b, "I:I", 0, 0}, {0x7c, 0x8a, "II:I", 0, 0},
	{0x8b, 0x91, "f:f", 0, 0}, {0x92, 0x98, "ff:f", 0, 0}, {0x99, 0x9f, "F:F", 0, 0}, {0xa0, 0xa6, "FF:F", 0, 0},
	// Conversions and sign extension.
	{0xa7, 0xa7, "I:i", 0, 0}, {0xa8, 0xa9, "f:i", 0, 0}, {0xaa, 0xab, "F:i", 0, 0},
	{0xac, 0xad, "i:I", 0, 0}, {0xae, 0xaf, "f:I", 0, 0}, {0xb0, 0xb1, "F:I", 0, 0},
	{0xb2, 0xb3, "i:f", 0, 0}, {0xb4, 0xb5, "I:f", 0, 0}, {0xb6, 0xb6, "F:f", 0, 0},
	{0xb7, 0xb8, "i:F", 0, 0}, {0xb9, 0xba, "I:F", 0, 0}, {0xbb, 0xbb, "f:F", 0, 0},
	{0xbc, 0xbc, "f:i", 0, 0}, {0xbd, 0xbd, "F:I", 0, 0}, {0xbe, 0xbe, "i:f", 0, 0}, {0xbf, 0xbf, "I:F", 0, 0},
	{0xc0, 0xc1, "i:i", 0, 0}, {0xc2, 0xc4, "I:I", 0, 0},
})

// saturatingOps follow prefixMisc.
var saturatingOps = tableOf([]run{{0, 1, "f:i", 0, 0}, {2, 3, "F:i", 0, 0}, {4, 5, "f:I", 0, 0}, {6, 7, "F:I", 0, 0}})

var vectorOps = tableOf([]run{
	// Loads and stores.
	{0x00, 0x00, "i:v", 16, 0}, {0x01, 0x06, "i:v", 8, 0}, {0x0b, 0x0b, "iv:", 16, 0},
	{0x07, 0x07, "i:v", 1, 0}, {0x08, 0x08, "i:v", 2, 0}, {0x09, 0x09, "i:v", 4, 0}, {0x0a, 0x0a, "i:v", 8, 0},
	{0x54, 0x54, "iv:v", 1, 16}, {0x55, 0x55, "iv:v", 2, 8}, {0x56, 0x56, "iv:v", 4, 4}, {0x57, 0x57, "iv:v", 8, 2},
	{0x58, 0x58, "iv:", 1, 16}, {0x59, 0x59, "iv:", 2, 8}, {0x5a, 0x5a, "iv:", 4, 4}, {0x5b, 0x5b, "iv:", 8, 2},
	{0x5c, 0x5c, "i:v", 4, 0}, {0x5d, 0x5d, "i:v", 8, 0},
	// Constants, splats and lanes.
	{0x0c, 0x0c, ":v", 0, 0},
	{0x0f, 0x11, "i:v", 0, 0}, {0x12, 0x12, "I:v", 0, 0}, {0x13, 0x13, "f:v", 0, 0}, {0x14, 0x14, "F:v", 0, 0},
	{0x15, 0x16, "v:i", 0, 16}, {0x17, 0x17, "vi:v", 0, 16}, {0x18, 0x19, "v:i", 0, 8}, {0x1a, 0x1a, "vi:v", 0, 8},
	{0x1b, 0x1b, "v:i", 0, 4}, {0x1c, 0x1c, "vi:v", 0, 4}, {0x1d, 0x1d, "v:I", 0, 2}, {0x1e, 0x1e, "vI:v", 0, 2},
	{0x1f, 0x1f, "v:f", 0, 4}, {0x20, 0x20, "vf:v", 0, 4}, {0x21, 0x21, "v:F", 0, 2}, {0x22, 0x22, "vF:v", 0, 2},
	// Tests and bit masks.
	{0x53, 0x53, "v:i", 0, 0}, {0x63, 0x64, "v:i", 0, 0}, {0x83, 0x84, "v:i", 0, 0}, {0xa3, 0xa4, "v:i", 0, 0},
	{0xc3, 0xc4, "v:i", 0, 0},
	// Shifts.
	{0x6b, 0x6d, "vi:v", 0, 0}, {0x8b, 0x8d, "vi:v", 0, 0}, {0xab, 0xad, "vi:v", 0, 0}, {0xcb, 0xcd, "vi:v", 0, 0},
	// One operand.
	{0x4d, 0x4d, "v:v", 0, 0}, {0x5e, 0x62, "v:v", 0, 0}, {0x67, 0x6a, "v:v", 0, 0}, {0x74, 0x75, "v:v", 0, 0},
	{0x7a, 0x7a, "v:v", 0, 0}, {0x7c, 0x81, "v:v", 0, 0}, {0x87, 0x8a, "v:v", 0, 0}, {0x94, 0x94, "v:v", 0, 0},
	{0xa0, 0xa1, "v:v", 0, 0}, {0xa7, 0xaa, "v:v", 0, 0}, {0xc0, 0xc1, "v:v", 0, 0}, {0xc7, 0xca, "v:v", 0, 0},
	{0xe0, 0xe1, "v:v", 0, 0}, {0xe3, 0xe3, "v:v", 0, 0}, {0xec, 0xed, "v:v", 0, 0}, {0xef, 0xef, "v:v", 0, 0},
	{0xf8, 0xff, "v:v", 0, 0},
	// Two operands.
	{0x0d, 0x0e, "vv:v", 0, 0}, {0x23, 0x4c, "vv:v", 0, 0}, {0x4e, 0x51, "vv:v", 0, 0}, {0x65, 0x66, "vv:v", 0, 0},
	{0x6e, 0x73, "vv:v", 0, 0}, {0x76, 0x79, "vv:v", 0, 0}, {0x7b, 0x7b, "vv:v", 0, 0}, {0x82, 0x82, "vv:v", 0, 0},
	{0x85, 0x86, "vv:v", 0, 0}, {0x8e, 0x93, "vv:v", 0, 0}, {0x95, 0x99, "vv:v", 0, 0}, {0x9b, 0x9f, "vv:v", 0, 0},
	{0xae, 0xae, "vv:v", 0, 0}, {0xb1, 0xb1, "vv:v", 0, 0}, {0xb5, 0xba, "vv:v", 0, 0}, {0xbc, 0xbf, "vv:v", 0, 0},
	{0xce, 0xce, "vv:v", 0, 0}, {0xd1, 0xd1, "vv:v", 0, 0}, {0xd5, 0xdf, "vv:v", 0, 0}, {0xe4, 0xeb, "vv:v", 0, 0},
	{0xf0, 0xf7, "vv:v", 0, 0},
	// Three operands.
	{0x52, 0x52, "vvv:v", 0, 0},
})

// refuseInstruction names the proposal that an instruction belongs to, so that its author can find
// the compiler's flag.
func refuseInstruction(op byte) {
	proposal := "a later proposal"
	switch op {
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		proposal = "exceptions"
	case 0x12, 0x13:
		proposal = "tail calls"
	case 0x14, 0x15, 0xd3, 0xd4, 0xd5, 0xd6, 0xfb:
		proposal = "typed references or garbage collection"
	case prefixVector:
		proposal = "relaxed SIMD"
	case 0xfe:
		proposal = "threads"
	}
	refuse("an instruction that starts with %#x is not part of WebAssembly 2.0 (%s?)", op, proposal)
}

package symbols

import (
	"fmt"
	"path"
)

// Lines returns FILE:LINE for each offset in the code section, or "". For inlined code that is where it was
// written, not where it was called.
//
// It reads the line tables of DWARF 2 to 5 itself. debug/dwarf needs .debug_info as well, and a small module can
// make it take gigabytes.
func (t *Table) Lines(offsets []int) []string {
	found := make([]string, len(offsets))
	for section := t.lines; len(section) > 0; {
		u, ok := readUnit(section.take(section.fixed(4)))
		if !ok {
			continue
		}
		u.run(func(r row, end uint64) {
			for n, offset := range offsets {
				if found[n] == "" && r.address <= uint64(offset) && uint64(offset) < end {
					found[n] = t.spell(u, r)
				}
			}
		})
	}
	for n := range found {
		if found[n] == unknown {
			found[n] = ""
		}
	}
	return found
}

// unknown keeps an offset from being spelled more than once.
const unknown = "?"

func (t *Table) spell(u unit, r row) string {
	file := u.file(r.file, t.lineStrings)
	switch {
	case file == "":
		return unknown
	case r.line <= 0: // the compiler merged several lines
		return file
	}
	return fmt.Sprintf("%s:%d", file, r.line)
}

// unit is the line table of one compilation unit.
type unit struct {
	version, step, lineRange, opcodeBase uint64
	lineBase                             int64
	operands, paths, program             cursor
}

func readUnit(c cursor) (u unit, ok bool) {
	if u.version = c.fixed(2); u.version >= 5 {
		c.take(2) // the sizes of an address and a segment
	}
	header := c.take(c.fixed(4))
	if u.step = header.fixed(1); u.version >= 4 {
		header.take(1) // operations in an instruction
	}
	header.take(1) // default_is_stmt
	u.lineBase, u.lineRange, u.opcodeBase = int64(int8(header.fixed(1))), header.fixed(1), header.fixed(1)
	u.operands = header.take(u.opcodeBase - 1)
	u.paths, u.program = header, c
	return u, u.version >= 2 && u.version <= 5 && u.lineRange > 0 && len(u.paths) > 0
}

type row struct {
	address, file uint64
	line          int64
}

// The opcodes that matter: standard ones, and those after extended.
const (
	extended, copyRow, advancePC, advanceLine, setFile, constAddPC, fixedAdvancePC = 0, 1, 2, 3, 4, 8, 9
	endSequence, setAddress                                                        = 1, 2
)

// run visits each row with the address at which the next begins.
func (u unit) run(visit func(r row, end uint64)) {
	now, last, discarded := row{file: 1, line: 1}, row{}, false
	emit := func() {
		if last.address > 0 && !discarded {
			visit(last, now.address)
		}
		last = now
	}
	for c := u.program; len(c) > 0; {
		switch op := c.fixed(1); {
		case op >= u.opcodeBase:
			now.address += (op - u.opcodeBase) / u.lineRange * u.step
			now.line += u.lineBase + int64((op-u.opcodeBase)%u.lineRange)
			emit()
		case op == extended:
			switch operands := c.sized(); operands.fixed(1) {
			case endSequence:
				emit()
				now, last = row{file: 1, line: 1}, row{}
			case setAddress:
				now.address = operands.fixed(uint64(len(operands)))
				discarded = now.address == 0 || now.address >= 1<<32-2 // how linkers mark a function that they left out
			}
		case op == copyRow:
			emit()
		case op == advancePC:
			now.address += c.unsigned() * u.step
		case op == advanceLine:
			now.line += c.signed()
		case op == setFile:
			now.file = c.unsigned()
		case op == constAddPC:
			now.address += (255 - u.opcodeBase) / u.lineRange * u.step
		case op == fixedAdvancePC:
			now.address += c.fixed(2)
		default:
			for n := u.operands[op-1]; n > 0 && len(c) > 0; n-- {
				c.unsigned()
			}
		}
	}
}

// file returns a file's path. One in the compiler's working folder stays relative to that.
func (u unit) file(index uint64, lineStrings cursor) string {
	entry := func(c *cursor, index uint64, isFile bool) ([]byte, uint64) {
		if u.version >= 5 {
			return describedEntry(c, index, lineStrings)
		}
		return plainEntry(c, index, isFile)
	}
	files, folders := u.paths, u.paths
	entry(&files, 0, false)
	name, in := entry(&files, index, true)
	if len(name) == 0 || in == 0 || name[0] == '/' {
		return string(name)
	}
	folder, _ := entry(&folders, in, false)
	return path.Join(string(folder), string(name))
}

// plainEntry passes a list of folders or files before DWARF 5, and returns the entry with that index.
func plainEntry(c *cursor, index uint64, isFile bool) (name []byte, folder uint64) {
	for n := uint64(1); ; n++ {
		text, in := c.text(), uint64(0)
		if len(text) == 0 {
			return name, folder
		} else if isFile {
			in, _, _ = c.unsigned(), c.unsigned(), c.unsigned()
		}
		if n == index {
			name, folder = text, in
		}
	}
}

// describedEntry is plainEntry for DWARF 5, where a list starts with the fields of its entries.
func describedEntry(c *cursor, index uint64, lineStrings cursor) (name []byte, folder uint64) {
	const pathField, folderField = 1, 2
	fields := make([][2]uint64, c.fixed(1))
	for n := range fields {
		fields[n] = [2]uint64{c.unsigned(), c.unsigned()}
	}
	for n, count := uint64(0), c.unsigned(); n < count && len(fields) > 0 && len(*c) > 0; n++ {
		for _, field := range fields {
			var text []byte
			var number uint64
			switch field[1] {
			case 0x08: // string
				text = c.text()
			case 0x1f: // line_strp
				if at, rest := c.fixed(4), lineStrings; n == index {
					rest.take(at)
					text = rest.text()
				}
			case 0x0f: // udata
				number = c.unsigned()
			case 0x0b: // data1
				number = c.fixed(1)
			case 0x05: // data2
				number = c.fixed(2)
			case 0x1e: // data16
				c.take(16)
			default:
				*c = nil
			}
			if n == index && field[0] == pathField {
				name = text
			} else if n == index && field[0] == folderField {
				folder = number
			}
		}
	}
	return name, folder
}

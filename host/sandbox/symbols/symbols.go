// Package symbols finds the names and source lines of a guest's frames in its module's custom sections. Those are
// untrusted and never checked: what is damaged gives no answer or a wrong one, in a time linear in their size.
package symbols

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// maxText is the longest name or path that is read.
const maxText = 4096

// Table holds the sections of one module.
type Table struct {
	names, lines, lineStrings cursor
}

// Read takes a module that has been accepted. It copies what it keeps.
func Read(wasm []byte) *Table {
	t, module := &Table{}, cursor(wasm)
	kept := map[string]*cursor{"name": &t.names, ".debug_line": &t.lines, ".debug_line_str": &t.lineStrings}
	for module.take(8); len(module) > 0; {
		if id, payload := module.fixed(1), module.sized(); id == 0 {
			if section := kept[string(payload.sized())]; section != nil {
				*section = bytes.Clone(payload)
			}
		}
	}
	return t
}

// Name returns a function's name, demangled, or else its number.
func (t *Table) Name(function int) string {
	const functionNames = 1
	for section := t.names; len(section) > 0; {
		id, names := section.fixed(1), section.sized()
		for names.unsigned(); id == functionNames && len(names) > 0; {
			if index, name := names.unsigned(), names.sized(); index == uint64(function) && len(name) > 0 && len(name) <= maxText {
				return demangled(string(name))
			}
		}
	}
	return fmt.Sprint("function ", function)
}

func demangled(name string) (plain string) {
	defer func() {
		if recover() != nil {
			plain = name
		}
	}()
	if !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") {
		return name
	}
	// Without template arguments, a short name cannot stand for a huge one.
	plain = demangle.Filter(name, demangle.NoParams, demangle.NoTemplateParams, demangle.MaxLength(12))
	return strings.ReplaceAll(plain, "::<>", "")
}

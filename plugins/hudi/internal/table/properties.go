package table

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// properties is a file of java.util.Properties.
type properties map[string]string

const blanks = " \t\f"

func parseProperties(file []byte) properties {
	p := properties{}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file)), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeft(lines[i], blanks)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		for (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 {
			if line, i = line[:len(line)-1], i+1; i < len(lines) {
				line += strings.TrimLeft(lines[i], blanks)
			}
		}
		end := 0
		for ; end < len(line) && strings.IndexByte("=:"+blanks, line[end]) < 0; end++ {
			if line[end] == '\\' {
				end++
			}
		}
		value := strings.TrimLeft(line[end:], blanks)
		if value != "" && (value[0] == '=' || value[0] == ':') {
			value = strings.TrimLeft(value[1:], blanks)
		}
		p[unescape(line[:end])] = unescape(value)
	}
	return p
}

// unescape takes the bytes for ISO 8859-1, as Java does.
func unescape(text string) string {
	var units []uint16
	for i := 0; i < len(text); i++ {
		unit := uint16(text[i])
		if unit == '\\' && i+1 < len(text) {
			i++
			unit = uint16(text[i])
			if control := strings.IndexByte("tnrf", text[i]); control >= 0 {
				unit = uint16("\t\n\r\f"[control])
			} else if unit == 'u' && i+4 < len(text) {
				if n, err := strconv.ParseUint(text[i+1:i+5], 16, 16); err == nil {
					unit, i = uint16(n), i+4
				}
			}
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units))
}

// bytes escapes no more than Java needs, since hudi-rs undoes no escapes. Names must need none.
func (p properties) bytes() (file []byte) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		file = append(append(file, name...), '=')
		for i, unit := range utf16.Encode([]rune(p[name])) {
			if unit == '\\' || unit < ' ' || unit > '~' || unit == ' ' && i == 0 {
				file = fmt.Appendf(file, `\u%04X`, unit)
			} else {
				file = append(file, byte(unit))
			}
		}
		file = append(file, '\n')
	}
	return file
}

func (p properties) list(name string) (items []string) {
	for item := range strings.SplitSeq(p[name], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (p properties) is(name, value string) bool {
	return strings.EqualFold(strings.TrimSpace(p[name]), value)
}

// Package unpacked runs the programs that unpack_debian of scripts/install.sh puts below a folder.
package unpacked

import (
	"os"
	"path/filepath"
	"strings"
)

// Environ returns this process's environment, with which such a program finds the libraries that were
// unpacked with it. A folder that has none changes nothing.
func Environ(root string) []string {
	var folders []string
	for _, pattern := range []string{"lib/*-linux-*", "usr/lib/*-linux-*"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are valid
		folders = append(folders, found...)
	}
	if len(folders) == 0 {
		return os.Environ()
	}
	return append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(folders, ":"))
}

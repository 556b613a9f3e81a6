package daemon

import (
	"os"
	"path/filepath"
	"strings"
)

// Environ returns this process's environment, with which a program that scripts/install.sh has unpacked
// below root finds the libraries that came with it. A folder that has none changes nothing.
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

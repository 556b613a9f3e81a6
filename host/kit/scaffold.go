package kit

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

const (
	// sdkFolder is where a connector's folder has its SDK.
	sdkFolder = "sinkhost-sdk"
	// placeholder stands for the connector's name in a scaffold.
	placeholder = "myconnector"
)

//go:embed scaffolds
var scaffolds embed.FS

// files has contents by their slash-separated paths within a connector's folder.
type files map[string][]byte

// add takes the wanted files below a folder of source, and puts them below another.
func (f files) add(source fs.FS, from, to string, wanted func(path string) bool) error {
	return fs.WalkDir(source, from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && wanted(path) {
			f[strings.TrimPrefix(to+strings.TrimPrefix(path, from), "/")], err = fs.ReadFile(source, path)
		}
		return err
	})
}

func (f files) write(dir string) error {
	for name, content := range f {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func everything(string) bool { return true }

// copied is an SDK that needs no more than its folder of the checkout.
func copied(dir string) func(string) (files, error) {
	return func(string) (files, error) {
		all := files{}
		return all, all.add(sinkhost.Sources, dir, sdkFolder, everything)
	}
}

// sdkFiles adds what every SDK comes with.
func (l language) sdkFiles(name string) (files, error) {
	all, err := l.sdk(name)
	for to, from := range map[string]string{"LICENSE": "LICENSE", "ABI.md": "abi/README.md"} {
		if err == nil {
			all[sdkFolder+"/"+to], err = sinkhost.Sources.ReadFile(from)
		}
	}
	return all, err
}

// New makes dir, which must be missing or empty but for .git, the folder of a working connector with the same name.
func New(dir, lang string) error {
	at := slices.IndexFunc(languages, func(l language) bool { return l.name == lang })
	if at < 0 {
		return fmt.Errorf("there is no SDK for %q; use go, rust or c", lang)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	name := filepath.Base(dir)
	if err := manifest.CheckName(name); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != ".git" }) {
		return fmt.Errorf("%s is not empty; choose another name, or remove it", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	all, err := languages[at].sdkFiles(name)
	if err != nil {
		return err
	}
	own := files{}
	if err := own.add(scaffolds, "scaffolds/"+lang, "", everything); err != nil {
		return err
	}
	for path, content := range own {
		if path == "gitignore" { // under its real name, it would be neither embedded nor inert
			path = ".gitignore"
		}
		all[strings.ReplaceAll(path, placeholder, name)] = bytes.ReplaceAll(content, []byte(placeholder), []byte(name))
	}
	return all.write(dir)
}

// RenewSDK replaces the SDK in a connector's folder by this binary's, and returns where that is.
func RenewSDK(dir string) (string, error) {
	l, err := languageOf(dir)
	if err != nil {
		return "", err
	}
	all, err := l.sdkFiles(placeholder)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(all, func(path string, _ []byte) bool { return !strings.HasPrefix(path, sdkFolder+"/") })
	scratch, err := os.MkdirTemp(dir, ".sdk-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	if err := all.write(scratch); err != nil {
		return "", err
	}
	folder := filepath.Join(dir, sdkFolder)
	if err := os.Rename(folder, filepath.Join(scratch, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return folder, os.Rename(filepath.Join(scratch, sdkFolder), folder)
}

package tenant

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"

	"go.yaml.in/yaml/v3"
)

func find(mapping *yaml.Node, key string) *yaml.Node {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	}
	return nil
}

// entry is find that adds what is missing. It returns nil if there is no mapping.
func entry(mapping *yaml.Node, key string) *yaml.Node {
	if mapping.Tag == "!!null" {
		mapping.Kind, mapping.Tag, mapping.Value = yaml.MappingNode, "!!map", ""
	}
	if mapping.Kind == yaml.MappingNode && find(mapping, key) == nil {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
	}
	// What grows gets a line for each entry, and there a comment after it belongs to its key.
	for pair := range slices.Chunk(mapping.Content, 2) {
		if mapping.Kind == yaml.MappingNode && pair[0].Value == key && pair[1].Kind != yaml.ScalarNode {
			pair[0].LineComment, pair[1].LineComment = cmp.Or(pair[0].LineComment, pair[1].LineComment), ""
		}
	}
	mapping.Style = 0
	return find(mapping, key)
}

func asList(n *yaml.Node) *yaml.Node {
	if only := *n; n.Kind == yaml.ScalarNode {
		if *n = (yaml.Node{Kind: yaml.SequenceNode}); only.Tag != "!!null" {
			n.Content = []*yaml.Node{&only}
		}
	}
	return n
}

// edit changes the file in one step, keeping its comments, owner and mode.
func edit(path string, create bool, change func(root *yaml.Node) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	// Without the lock, one of two edits at once could bring a revoked token back.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // some file systems have no locks
	text, err := newConfig().read(path)
	if err != nil && (!create || !errors.Is(err, os.ErrNotExist)) {
		return err
	}
	if text, err = edited(text, change); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := errors.Join(replace(path, text), dir.Sync()); err != nil {
		return err
	}
	if _, err := Open(Config{File: path, Log: slog.New(slog.DiscardHandler), elsewhere: true}); err != nil {
		return fmt.Errorf("the file is changed, but a running host keeps its tokens until this is mended: %w", err)
	}
	return nil
}

func edited(text []byte, change func(root *yaml.Node) error) ([]byte, error) {
	document, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if document == nil {
		if out.Write(text); len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) { // it is all comments
			out.WriteByte('\n')
		}
		document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	if err := change(document.Content[0]); err != nil {
		return nil, err
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	var meant, written any
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return nil, err
	}
	if document.Decode(&meant) != nil || yaml.Unmarshal(out.Bytes(), &written) != nil || !reflect.DeepEqual(meant, written) {
		return nil, errors.New("it cannot be rewritten without changing other values; edit it by hand")
	}
	return out.Bytes(), nil
}

func replace(path string, text []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if info, statErr := os.Stat(path); statErr == nil {
		owner := info.Sys().(*syscall.Stat_t)
		err = errors.Join(file.Chmod(info.Mode().Perm()), file.Chown(int(owner.Uid), int(owner.Gid)))
	}
	_, writeErr := file.Write(text)
	if err := errors.Join(err, writeErr, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

package keyorder

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"
)

// unknownValues stands for a key that was not written, or a row that cannot be compared.
const unknownValues = 0

const (
	entrySize   = 24
	pageEntries = 170 // about 4 KiB
)

type keyHash [2]uint64

func compareKeys(a, b keyHash) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }

// written maps each key to a hash of the row last written under it. At limit keys the map moves to
// a file as a sorted run, so that memory does not grow with the epoch.
type written struct {
	dir    string
	limit  int
	recent map[keyHash]uint64
	file   *os.File
	peak   int         // of len(recent), which a cleared map still has room for
	runs   [][]keyHash // the first key of each page of each run
}

func (w *written) put(key keyHash, values uint64) error {
	if w.recent == nil {
		w.recent = map[keyHash]uint64{}
	}
	w.recent[key] = values
	if w.peak = max(w.peak, len(w.recent)); len(w.recent) < w.limit {
		return nil
	}
	if err := w.spill(); err != nil {
		return fmt.Errorf("spilling the keys of a large epoch: %w", err)
	}
	return nil
}

func (w *written) spill() (err error) {
	if w.file == nil {
		if w.file, err = os.CreateTemp(w.dir, "keys-"); err != nil {
			return err
		}
		if err := os.Remove(w.file.Name()); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(w.file, 64<<10)
	var firsts []keyHash
	for i, key := range slices.SortedFunc(maps.Keys(w.recent), compareKeys) {
		if i%pageEntries == 0 {
			firsts = append(firsts, key)
		}
		entry := out.AvailableBuffer()
		for _, word := range [...]uint64{key[0], key[1], w.recent[key]} {
			entry = binary.LittleEndian.AppendUint64(entry, word)
		}
		_, _ = out.Write(entry) // Flush reports the error
	}
	w.runs = append(w.runs, firsts)
	clear(w.recent)
	return out.Flush()
}

func (w *written) get(key keyHash) (uint64, error) {
	if values, ok := w.recent[key]; ok || w.file == nil {
		return values, nil
	}
	var buffer [pageEntries * entrySize]byte
	for run, firsts := range slices.Backward(w.runs) {
		page, exact := slices.BinarySearchFunc(firsts, key, compareKeys)
		if !exact {
			page = max(page-1, 0)
		}
		entries := buffer[:min(pageEntries, w.limit-page*pageEntries)*entrySize]
		if _, err := w.file.ReadAt(entries, int64(run*w.limit+page*pageEntries)*entrySize); err != nil {
			return 0, fmt.Errorf("reading the keys of a large epoch: %w", err)
		}
		for entry := range slices.Chunk(entries, entrySize) {
			if binary.LittleEndian.Uint64(entry) == key[0] && binary.LittleEndian.Uint64(entry[8:]) == key[1] {
				return binary.LittleEndian.Uint64(entry[16:]), nil
			}
		}
	}
	return unknownValues, nil
}

func (w *written) reset() {
	if w.file != nil {
		_ = w.file.Close()
	}
	w.file, w.runs = nil, nil
	clear(w.recent)
}

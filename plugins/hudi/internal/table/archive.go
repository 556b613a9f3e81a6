package table

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/avro"
)

const archivePrefix = ".commits_.archive."

func (t *Table) archiveFile(number int) string {
	return t.At(metaFolder, "archived", fmt.Sprintf("%s%d_1-0-1", archivePrefix, number))
}

// nextArchive lists the archive, which only grows, just at first and when Hudi has added to it.
func (t *Table) nextArchive(ctx context.Context, last int) (int, error) {
	if taken, err := t.has(ctx, t.archiveFile(last+1)); err != nil || !taken && last > 0 {
		return last + 1, err
	}
	entries, err := t.Store.List(ctx, t.At(metaFolder, "archived"), archivePrefix)
	for _, entry := range entries {
		digits, _, _ := strings.Cut(strings.TrimPrefix(entry.Name, archivePrefix), "_")
		n, _ := strconv.Atoi(digits)
		last = max(last, n)
	}
	return last + 1, err
}

// archiveEntry returns what the archive keeps of a completed instant, and its metadata if it is a commit.
func (t *Table) archiveEntry(ctx context.Context, i Instant) (record, *Commit, error) {
	entry := record{"commitTime": i.Time, "actionType": i.Action, "actionState": "COMPLETED"}
	if i.Action == commitAction {
		c, err := t.readCommit(ctx, i)
		if err != nil {
			return nil, nil, err
		}
		entry["hoodieCommitMetadata"] = record{"partitionToWriteStats": c.Stats, "extraMetadata": c.Extra, "operationType": c.Operation}
		return entry, c, nil
	}
	file, err := t.Store.Get(ctx, t.At(i.completedFile()))
	if err != nil || len(file) == 0 {
		return entry, &Commit{}, err
	}
	field := map[string]string{cleanAction: "hoodieCleanMetadata", rollbackAction: "hoodieRollbackMetadata"}[i.Action]
	if entry[field], err = contained(file); err != nil {
		return nil, nil, t.Mismatch("has a damaged %s: %w", i.completedFile(), err)
	}
	return entry, &Commit{}, nil
}

// archiveBlock returns a log file of Hudi's that has one block of Avro records.
func archiveBlock(entries []record) ([]byte, error) {
	const magic, logVersion, avroBlock, schemaHeader, blockVersion = "#HUDI#", 1, 3, 2, 3
	model, err := avro.Parse(archiveModel)
	if err != nil {
		return nil, err
	}
	ints := func(dst []byte, values ...int) []byte {
		for _, v := range values {
			dst = binary.BigEndian.AppendUint32(dst, uint32(v))
		}
		return dst
	}
	long := func(dst []byte, v int) []byte { return binary.BigEndian.AppendUint64(dst, uint64(v)) }

	content := ints(nil, blockVersion, len(entries))
	for _, entry := range entries {
		encoded, err := model.Encode(entry)
		if err != nil {
			return nil, fmt.Errorf("archiving instant %s: %w", entry["commitTime"], err)
		}
		content = append(ints(content, len(encoded)), encoded...)
	}
	block := append(ints(nil, logVersion, avroBlock, 1, schemaHeader, len(archiveModel)), archiveModel...)
	block = ints(append(long(block, len(content)), content...), 0) // no footers
	// The size at the start counts what follows it, and that at the end what comes before it.
	file := append(long([]byte(magic), len(block)+8), block...)
	return long(file, len(file)), nil
}

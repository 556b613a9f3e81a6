package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/change"
)

// The reasons for which a target is not read.
const (
	noReader     = "the target cannot be read back: give --read COMMAND, or export sink_read"
	sharedTarget = "all checks share one target: put {table} into a --set, or give --prepare COMMAND"
)

// maxRead is far more than any check writes.
const maxRead = 512 << 20

// rows returns what the target has now, with a value for each column. If it cannot, the check is unproven.
func (tb *table) rows() (rows [][]any, read bool) {
	found, err := tb.fetch()
	switch {
	case abi.KindOf(err) == abi.Unsupported:
		tb.doubt(noReader)
	case errors.Is(err, ErrCannotRead):
		tb.doubt("%v", err)
	case tb.place.Shared:
		tb.doubt(sharedTarget)
	case err != nil:
		tb.fail("reading the target back: %s", describe(err))
	default:
		return tb.current(found), true
	}
	return nil, false
}

func (tb *table) fetch() ([]Row, error) {
	if tb.place.Rows != nil {
		return tb.place.Rows(tb.ctx, tb.unbound())
	}
	var printed capped
	if err := tb.once(abi.ExportRead, func(i *sandbox.Instance) error { return i.Read(tb.ctx, tb.unbound(), &printed) }); err != nil {
		return nil, err
	}
	return printed.rows()
}

// current replays a log of changes. The old half of an update removes only the row that it names, since another
// may have taken its key already.
func (tb *table) current(found []Row) (rows [][]any) {
	schema := tb.sink.Schema
	latest := map[string][]any{}
	for _, row := range found {
		values, key := make([]any, len(schema.Columns)), []any{}
		for i, column := range schema.Columns {
			if values[i] = row[column.Name]; slices.Contains(schema.Key, i) {
				key = append(key, values[i])
			}
		}
		if tb.sink.Type == abi.AppendOnly || row["op"] == nil {
			rows = append(rows, values)
			continue
		}
		tb.replayed = true
		switch name := spell(key); row["op"] {
		case batch.Delete.String():
			delete(latest, name)
		case batch.UpdateDelete.String():
			if spell(latest[name]) == spell(values) {
				delete(latest, name)
			}
		default:
			latest[name] = values
		}
	}
	return slices.AppendSeq(rows, maps.Values(latest))
}

func spell(values []any) string { return change.Spell([][]any{values})[0] }

// want fails unless the target has exactly these rows. The message says when.
func (tb *table) want(when string, rows ...change.Change) {
	if got, read := tb.rows(); read {
		if wrong := change.Difference(change.Spell(got), change.Spell(change.Values(rows))); wrong != "" {
			tb.fail("%s, %s", when, wrong)
		}
	}
}

// capped collects what a reader prints.
type capped struct {
	text []byte
	over bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.over = c.over || len(c.text)+len(p) > maxRead; c.over {
		return 0, bytes.ErrTooLarge
	}
	c.text = append(c.text, p...)
	return len(p), nil
}

func (c *capped) rows() (rows []Row, err error) {
	if c.over {
		return nil, fmt.Errorf("it printed more than %d MiB", maxRead>>20)
	}
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(c.text, []byte("\uFEFF"))) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var row Row
		if err := decodeJSON(line, &row); err != nil || row == nil {
			return nil, fmt.Errorf("line %d is not one JSON object: %.200q", number, strings.TrimSpace(string(line)))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// decodeJSON keeps the digits of numbers.
func decodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	} else if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return errors.New("more follows the value")
	}
	return nil
}

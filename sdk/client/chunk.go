package client

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/proto/chunk"
)

// Chunk collects changes for Writer.Write. A row is one Go value for each column, or nil for NULL;
// batch.Column.Value lists the types. After an error the chunk is as it was.
type Chunk struct {
	rows *batch.Builder
}

// NewChunk returns an empty chunk. The schema must not change while the chunk is in use.
func NewChunk(schema *batch.Schema) (*Chunk, error) {
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	return &Chunk{rows: batch.NewBuilder(schema)}, nil
}

// Insert adds a new row. In an upsert sink it replaces the row that has its key.
func (c *Chunk) Insert(values ...any) error { return c.rows.Append(batch.Insert, values...) }

// Delete adds the removal of a row.
func (c *Chunk) Delete(values ...any) error { return c.rows.Append(batch.Delete, values...) }

// Update adds a change from one row to another, which takes two rows of the chunk.
func (c *Chunk) Update(before, after []any) error {
	if err := c.rows.Append(batch.UpdateDelete, before...); err != nil {
		return fmt.Errorf("the old row: %w", err)
	}
	if err := c.rows.Append(batch.UpdateInsert, after...); err != nil {
		c.rows.Truncate(c.rows.Len() - 1)
		return fmt.Errorf("the new row: %w", err)
	}
	return nil
}

// Len returns the number of rows.
func (c *Chunk) Len() int { return c.rows.Len() }

// Reset empties the chunk and keeps its memory.
func (c *Chunk) Reset() { c.rows.Truncate(0) }

// Batch returns a view of the rows, which follows later changes to the chunk.
func (c *Chunk) Batch() *batch.Batch { return c.rows.Batch() }

// MarshalBinary returns the rows as a serialized StreamChunk. It fails on a value that has no wire
// form, such as a decimal of more than 96 bits or 28 places.
func (c *Chunk) MarshalBinary() ([]byte, error) { return chunk.Append(nil, c.rows.Batch()) }

package table

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Definition is a table that is to be made.
type Definition struct {
	Schema     Schema
	Spec       Spec
	Properties map[string]string
}

// NewUUID returns a random one.
func NewUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it cannot fail
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// LastID returns the highest id of a field.
func (s *Schema) LastID() (last int) {
	for id := range s.Paths() {
		last = max(last, id)
	}
	return last
}

// First returns the text of the table's first metadata file.
func (def *Definition) First(location string) []byte {
	d := newDocument()
	d.set("format-version", 2)
	d.set("table-uuid", NewUUID())
	d.set("location", location)
	d.set("last-sequence-number", 0)
	d.set("last-updated-ms", time.Now().UnixMilli())
	d.set("last-column-id", def.Schema.LastID())
	d.set("current-schema-id", def.Schema.ID)
	d.add("schemas", def.Schema)
	d.set("default-spec-id", def.Spec.ID)
	d.add("partition-specs", def.Spec)
	d.set("last-partition-id", FirstPartitionID-1+len(def.Spec.Fields))
	d.set("default-sort-order-id", 0)
	d.add("sort-orders", json.RawMessage(`{"order-id":0,"fields":[]}`))
	d.set("properties", def.Properties)
	d.set("current-snapshot-id", -1)
	d.set("refs", map[string]Ref{})
	for _, name := range []string{"snapshots", "snapshot-log", "metadata-log"} {
		d.setArray(name, nil)
	}
	return d.appendTo(nil)
}

// Change is what one commit does, all at once.
type Change struct {
	// Schema becomes the current one.
	Schema *Schema
	// Spec, which has no fields, is added and does not become the default.
	Spec *Spec
	// Snapshots each become the head of the main branch in turn.
	Snapshots []Snapshot
	Expire    []int64
	Set       map[string]string
	Remove    []string
}

type logEntry struct {
	Timestamp int64  `json:"timestamp-ms"`
	Snapshot  int64  `json:"snapshot-id,omitzero"`
	File      string `json:"metadata-file,omitzero"`
}

// Apply returns the metadata that follows m, whose file is at the given location, and the earlier files
// that its log no longer lists.
func (m *Metadata) Apply(c *Change, file string) (next *Metadata, unlisted []string) {
	next = new(*m)
	next.text = m.text.clone()
	d := &next.text
	next.updated = m.After(time.Now().UnixMilli())
	if c.Schema != nil {
		next.Schema, next.lastSchemaID, next.LastColumnID = *c.Schema, c.Schema.ID, max(m.LastColumnID, c.Schema.LastID())
		d.add("schemas", c.Schema)
		d.set("current-schema-id", c.Schema.ID)
		d.set("last-column-id", next.LastColumnID)
	}
	if c.Spec != nil {
		next.Specs = append(slices.Clip(m.Specs), *c.Spec)
		d.add("partition-specs", c.Spec)
	}
	for _, s := range c.Snapshots {
		next.advance(s)
	}
	if len(c.Expire) > 0 {
		next.expire(c.Expire)
	}
	next.Properties = map[string]string{}
	maps.Copy(next.Properties, m.Properties)
	maps.Copy(next.Properties, c.Set)
	for _, name := range c.Remove {
		delete(next.Properties, name)
	}
	d.set("properties", next.Properties)
	d.set("last-updated-ms", next.updated)

	d.add("metadata-log", logEntry{Timestamp: m.updated, File: file})
	log := d.arrays["metadata-log"]
	for ; int64(len(log)) > max(1, next.Number("write.metadata.previous-versions-max", 100)); log = log[1:] {
		var entry logEntry
		if json.Unmarshal(log[0], &entry) == nil && entry.File != "" {
			unlisted = append(unlisted, entry.File)
		}
	}
	d.setArray("metadata-log", log)
	return next, unlisted
}

func (m *Metadata) advance(s Snapshot) {
	refs := map[string]Ref{}
	maps.Copy(refs, m.refs)
	refs[Main] = m.MainAt(s.ID)
	m.refs, m.Current, m.LastSequence, m.updated = refs, &s, s.Sequence, max(m.updated, s.Timestamp)
	m.text.add("snapshots", s)
	m.text.add("snapshot-log", logEntry{Timestamp: s.Timestamp, Snapshot: s.ID})
	m.text.set("current-snapshot-id", s.ID)
	m.text.set("last-sequence-number", s.Sequence)
	m.text.set("refs", refs)
}

func (m *Metadata) expire(ids []int64) {
	gone := func(element []byte) bool {
		var entry logEntry
		return json.Unmarshal(element, &entry) == nil && slices.Contains(ids, entry.Snapshot)
	}
	for _, name := range []string{"snapshots", "statistics", "partition-statistics"} {
		if elements, ok := m.text.arrays[name]; ok {
			m.text.setArray(name, slices.DeleteFunc(slices.Clone(elements), gone))
		}
	}
	// A log with a gap would answer a question about that time with the wrong snapshot.
	log := m.text.arrays["snapshot-log"]
	for i, entry := range slices.Backward(log) {
		if gone(entry) {
			m.text.setArray("snapshot-log", log[i+1:])
			break
		}
	}
}

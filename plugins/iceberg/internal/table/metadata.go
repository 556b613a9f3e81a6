// Package table is an Iceberg table's metadata in format version 2, and the changes that a sink makes to it.
package table

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

// Main is the branch that sinks write to.
const Main = "main"

// Metadata is one state of a table. It is never changed: Apply makes the next.
type Metadata struct {
	UUID, Location string
	LastSequence   int64
	LastColumnID   int
	// Schema and Spec are those for new rows. Specs has all.
	Schema     Schema
	Spec       Spec
	Specs      []Spec
	Properties map[string]string
	// Current is the head of the main branch, or nil.
	Current *Snapshot

	updated      int64
	lastSchemaID int
	refs         map[string]Ref
	text         document
}

// Snapshot is the table's contents after a commit.
type Snapshot struct {
	Sequence     int64             `json:"sequence-number"`
	ID           int64             `json:"snapshot-id"`
	Parent       *int64            `json:"parent-snapshot-id,omitempty"`
	Timestamp    int64             `json:"timestamp-ms"`
	Summary      map[string]string `json:"summary"`
	ManifestList string            `json:"manifest-list"`
	SchemaID     int               `json:"schema-id"`
}

// Ref is a branch or a tag.
type Ref struct {
	Snapshot     int64  `json:"snapshot-id"`
	Type         string `json:"type"`
	MinSnapshots *int64 `json:"min-snapshots-to-keep,omitempty"`
	MaxAge       *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAge    *int64 `json:"max-ref-age-ms,omitempty"`
}

// Parse reads table metadata, and keeps the text.
func Parse(text []byte) (*Metadata, error) {
	m, version := &Metadata{}, 0
	var err error
	if m.text, err = split(text); err == nil {
		err = m.text.get("format-version", &version)
	}
	if err == nil && version != 2 {
		return nil, abi.Errorf(abi.TargetMismatch, "the table has format version %d, and only version 2 is written", version)
	} else if err == nil {
		err = m.read()
	}
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the table's metadata is damaged: %w", err)
	}
	return m, nil
}

// ParseMember reads the metadata that is a member of a JSON object.
func ParseMember(text []byte, name string) (*Metadata, error) {
	outer, err := split(text)
	if err != nil || outer.values[name] == nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the catalog's answer holds no table metadata")
	}
	return Parse(outer.values[name])
}

func (m *Metadata) read() error {
	schemaID, specID, current := 0, 0, int64(-1)
	for name, into := range map[string]any{
		"table-uuid": &m.UUID, "location": &m.Location, "last-sequence-number": &m.LastSequence, "last-updated-ms": &m.updated,
		"last-column-id": &m.LastColumnID, "current-schema-id": &schemaID, "default-spec-id": &specID, "current-snapshot-id": &current,
		"properties": &m.Properties, "refs": &m.refs,
	} {
		if err := m.text.get(name, into); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if m.Location = strings.TrimRight(m.Location, "/"); m.UUID == "" || m.Location == "" {
		return errors.New("it has no table-uuid or no location")
	}
	if main, ok := m.refs[Main]; ok {
		current = main.Snapshot
	}
	return cmp.Or(m.readSchema(schemaID), m.readSpecs(specID), m.readCurrent(current))
}

func (m *Metadata) readSchema(id int) error {
	var current []byte
	for _, text := range m.text.arrays["schemas"] {
		var head struct {
			ID int `json:"schema-id"`
		}
		if err := json.Unmarshal(text, &head); err != nil {
			return fmt.Errorf("schemas: %w", err)
		}
		if m.lastSchemaID = max(m.lastSchemaID, head.ID); head.ID == id {
			current = text
		}
	}
	if current == nil {
		return fmt.Errorf("the current schema, %d, is missing", id)
	}
	return json.Unmarshal(current, &m.Schema)
}

func (m *Metadata) readSpecs(id int) error {
	for _, text := range m.text.arrays["partition-specs"] {
		spec := Spec{Fields: []SpecField{}}
		if err := json.Unmarshal(text, &spec); err != nil {
			return fmt.Errorf("partition-specs: %w", err)
		}
		m.Specs = append(m.Specs, spec)
	}
	var found bool
	if m.Spec, found = m.SpecByID(id); !found {
		return fmt.Errorf("the default partition spec, %d, is missing", id)
	}
	return nil
}

// readCurrent looks from the end, where the current snapshot nearly always is.
func (m *Metadata) readCurrent(id int64) error {
	if id == -1 {
		return nil
	}
	for _, text := range slices.Backward(m.text.arrays["snapshots"]) {
		var s Snapshot
		if err := json.Unmarshal(text, &s); err != nil {
			return fmt.Errorf("snapshots: %w", err)
		} else if s.ID == id {
			m.Current = &s
			return nil
		}
	}
	return fmt.Errorf("the current snapshot, %d, is missing", id)
}

// AppendJSON appends the text of a metadata file.
func (m *Metadata) AppendJSON(text []byte) []byte { return m.text.appendTo(text) }

// Head returns the id of the current snapshot, or -1.
func (m *Metadata) Head() int64 {
	if m.Current == nil {
		return -1
	}
	return m.Current.ID
}

// HistoryLength returns the number of snapshots in the log, which a catalog sends even where it leaves out the snapshots.
func (m *Metadata) HistoryLength() int { return len(m.text.arrays["snapshot-log"]) }

// After returns now, or if a clock was ahead, the first time that follows the table's last change.
func (m *Metadata) After(now int64) int64 { return max(now, m.updated+1) }

// MainAt returns the main branch, with its own settings, moved to a snapshot.
func (m *Metadata) MainAt(snapshot int64) Ref {
	ref := m.refs[Main]
	ref.Snapshot, ref.Type = snapshot, "branch"
	return ref
}

// SpecByID finds a spec.
func (m *Metadata) SpecByID(id int) (Spec, bool) {
	return m.findSpec(func(s Spec) bool { return s.ID == id })
}

// Unpartitioned finds a spec without fields.
func (m *Metadata) Unpartitioned() (Spec, bool) {
	return m.findSpec(func(s Spec) bool { return len(s.Fields) == 0 })
}

func (m *Metadata) findSpec(wanted func(Spec) bool) (Spec, bool) {
	if i := slices.IndexFunc(m.Specs, wanted); i >= 0 {
		return m.Specs[i], true
	}
	return Spec{}, false
}

// NextSchemaID returns an id that is free.
func (m *Metadata) NextSchemaID() int { return m.lastSchemaID + 1 }

// NextSpecID returns an id that is free.
func (m *Metadata) NextSpecID() int {
	return slices.MaxFunc(m.Specs, func(a, b Spec) int { return a.ID - b.ID }).ID + 1
}

// Number returns a property, or otherwise if that is missing or no number.
func (m *Metadata) Number(name string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(m.Properties[name]), 10, 64); err == nil {
		return n
	}
	return otherwise
}

// Flag returns a property, or otherwise if that is missing.
func (m *Metadata) Flag(name string, otherwise bool) bool {
	if value, ok := m.Properties[name]; ok {
		return strings.EqualFold(value, "true")
	}
	return otherwise
}

// DataFolder returns where new data files belong.
func (m *Metadata) DataFolder() string {
	return strings.TrimRight(cmp.Or(m.Properties["write.data.path"], m.Properties["write.folder-storage.path"], m.Location+"/data"), "/")
}

// MetadataFolder returns where new manifests belong.
func (m *Metadata) MetadataFolder() string {
	return strings.TrimRight(cmp.Or(m.Properties["write.metadata.path"], m.Location+"/metadata"), "/")
}

package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// Listed is a manifest, as a manifest list describes it.
type Listed struct {
	Path          string     `avro:"manifest_path"`
	Length        int64      `avro:"manifest_length"`
	Spec          int        `avro:"partition_spec_id"`
	Content       Content    `avro:"content"`
	Sequence      int64      `avro:"sequence_number"`
	MinSequence   int64      `avro:"min_sequence_number"`
	Snapshot      int64      `avro:"added_snapshot_id"`
	AddedFiles    int64      `avro:"added_files_count"`
	ExistingFiles int64      `avro:"existing_files_count"`
	DeletedFiles  int64      `avro:"deleted_files_count"`
	AddedRows     int64      `avro:"added_rows_count"`
	ExistingRows  int64      `avro:"existing_rows_count"`
	DeletedRows   int64      `avro:"deleted_rows_count"`
	Partitions    *[]Summary `avro:"partitions"`
	KeyMetadata   *[]byte    `avro:"key_metadata"`
}

// Summary has the values of one partition field in a manifest.
type Summary struct {
	Null  bool    `avro:"contains_null"`
	NaN   *bool   `avro:"contains_nan"`
	Lower *[]byte `avro:"lower_bound"`
	Upper *[]byte `avro:"upper_bound"`
}

// Live returns the number of its files that belong to the snapshot.
func (l *Listed) Live() int64 { return l.AddedFiles + l.ExistingFiles }

// listText spells a list's schema. For reading, names has other writers' names of the fields, by id, and
// what format version 1 lacks has a default.
func listText(names map[int]string) string {
	field := func(id int, name, avroType string) string {
		if names == nil {
			return required(id, name, avroType)
		}
		more := ""
		if id >= 515 && id <= 517 {
			more = `,"default":0`
		}
		if other := names[id]; other != "" && other != name {
			more += `,"aliases":[` + string(table.JSON(other)) + "]"
		}
		return fmt.Sprintf(`{"name":%q,"type":%s%s}`, name, avroType, more)
	}
	summary := record("r508", required(509, "contains_null", avroBoolean), optional(518, "contains_nan", avroBoolean),
		optional(510, "lower_bound", avroBytes), optional(511, "upper_bound", avroBytes))
	// Version 1 may leave these NULL, which version 2 has no way to say.
	count := func(id int, name, avroType string) string {
		if names != nil {
			avroType = `["null",` + avroType + "]"
		}
		return field(id, name, avroType)
	}
	return record("manifest_file", field(500, "manifest_path", avroString), field(501, "manifest_length", avroLong), field(502, "partition_spec_id", avroInt),
		field(517, "content", avroInt), field(515, "sequence_number", avroLong), field(516, "min_sequence_number", avroLong), count(503, "added_snapshot_id", avroLong),
		count(504, "added_files_count", avroInt), count(505, "existing_files_count", avroInt), count(506, "deleted_files_count", avroInt),
		count(512, "added_rows_count", avroLong), count(513, "existing_rows_count", avroLong), count(514, "deleted_rows_count", avroLong),
		optional(507, "partitions", array(508, summary)), optional(519, "key_metadata", avroBytes))
}

var (
	ownListText = listText(nil)
	listSchema  = parsedOnce(ownListText)
)

// WriteList returns the manifest list of a snapshot.
func WriteList(s *table.Snapshot, manifests []Listed) ([]byte, error) {
	parent := "null"
	if s.Parent != nil {
		parent = strconv.FormatInt(*s.Parent, 10)
	}
	metadata := map[string]string{"snapshot-id": strconv.FormatInt(s.ID, 10), "parent-snapshot-id": parent, "sequence-number": strconv.FormatInt(s.Sequence, 10)}
	return container(listSchema(), ownListText, metadata, func(w *ocf.Writer) error {
		for i := range manifests {
			if err := w.Encode(&manifests[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReadList reads any writer's manifest list, of format version 1 or 2.
func ReadList(file []byte) (manifests []Listed, err error) {
	r, err := ocf.NewReader(bytes.NewReader(file), ocf.WithReaderSchemaFunc(readerSchema))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		var l Listed
		if err := r.Decode(&l); errors.Is(err, io.EOF) {
			return manifests, nil
		} else if err != nil {
			return nil, err
		} else if l.Live()+l.DeletedFiles == 0 && len(r.Metadata()["sequence-number"]) == 0 {
			return nil, fmt.Errorf("it does not count the files of %s; rewrite the table's manifests with a newer library", l.Path)
		}
		manifests = append(manifests, l)
	}
}

func readerSchema(r *ocf.Reader) (*avro.Schema, error) {
	text := r.Metadata()["avro.schema"]
	if string(text) == ownListText {
		return nil, nil
	}
	var written struct {
		Fields []struct {
			Name string
			ID   int `json:"field-id"`
		}
	}
	if err := json.Unmarshal(text, &written); err != nil {
		return nil, err
	}
	names := map[int]string{}
	for _, f := range written.Fields {
		names[f.ID] = f.Name
	}
	return avro.Parse(listText(names))
}

// include widens the summary to a value that is neither NULL nor NaN.
func (s *Summary) include(t table.Type, value *[]byte) {
	if value == nil {
		return
	}
	if s.Lower == nil || t.Compare(*value, *s.Lower) < 0 {
		s.Lower = value
	}
	if s.Upper == nil || t.Compare(*value, *s.Upper) > 0 {
		s.Upper = value
	}
}

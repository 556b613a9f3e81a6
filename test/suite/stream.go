package suite

import (
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
)

// stream is an engine's view of one sink with one writer. It connects when it needs to, and again
// after a failure.
type stream struct {
	Place
	t     *testing.T
	host  *rig.Host
	sink  client.Sink
	epoch uint64

	writer      *client.Writer
	coordinator *client.Coordinator
}

// open gives the connector each batch as it is sent, unless the properties say otherwise.
func (r *run) open(t *testing.T, mode abi.CommitMode, schema batch.Schema, place Place, properties ...string) *stream {
	s := &stream{Place: place, t: t, host: r.host, epoch: 1}
	own := []string{"connector=" + r.manifest.Name, "commit.mode=" + string(mode), "write.batch.size=1"}
	s.sink = client.Sink{ID: serial.Add(1), Database: "db", Name: "suite", Schema: schema, Properties: with(place.Properties, append(own, properties...)...)}
	t.Cleanup(s.disconnect)
	return s
}

func (r *run) newStream(t *testing.T, mode abi.CommitMode, columns string, properties ...string) *stream {
	t.Helper()
	schema := Columns(columns)
	return r.open(t, mode, schema, r.create(t, "t", schema), properties...)
}

func (s *stream) coordinated() bool {
	return s.sink.Properties["commit.mode"] == string(abi.Coordinated)
}

func (s *stream) connect() (err error) {
	if s.coordinator == nil && s.coordinated() {
		s.coordinator, err = s.host.Client().OpenCoordinator(s.t.Context(), s.sink)
	}
	if s.writer == nil && err == nil {
		s.writer, err = s.host.Client().OpenWriter(s.t.Context(), s.sink)
	}
	return err
}

func (s *stream) disconnect() {
	if s.writer != nil {
		_ = s.writer.Close()
	}
	if s.coordinator != nil {
		_ = s.coordinator.Close()
	}
	s.writer, s.coordinator = nil, nil
}

func (s *stream) write(batches ...[]Change) error {
	err := s.connect()
	for _, changes := range batches {
		if err == nil {
			err = s.writer.Write(s.epoch, Batch(s.t, s.sink.Schema, changes...))
		}
	}
	return err
}

// stage ends an epoch. Its number is not used again, even after a failure.
func (s *stream) stage(batches ...[]Change) (epoch uint64, metadata client.Metadata, err error) {
	if err = s.write(batches...); err == nil {
		metadata, err = s.writer.Checkpoint(s.epoch)
	}
	s.epoch++
	return s.epoch - 1, metadata, err
}

func (s *stream) commit(epoch uint64, metadata ...client.Metadata) error {
	if err := s.connect(); err != nil || !s.coordinated() {
		return err
	}
	return s.coordinator.Commit(epoch, metadata...)
}

// try delivers the rest of an epoch.
func (s *stream) try(batches ...[]Change) error {
	epoch, metadata, err := s.stage(batches...)
	if err == nil {
		err = s.commit(epoch, metadata)
	}
	if err != nil {
		s.disconnect()
	}
	return err
}

func (s *stream) send(changes ...Change) {
	s.t.Helper()
	rig.Must(s.t, s.try(changes))
}

// want compares the target with the rows of the changes.
func (s *stream) want(rows ...Change) {
	s.t.Helper()
	WantRows(s.t, s.Rows(), change.Values(rows)...)
}

// wantAfterFault is want, except that a local append may have been repeated.
func (s *stream) wantAfterFault(rows ...Change) {
	s.t.Helper()
	got := change.Spell(s.Rows())
	if !s.coordinated() && len(s.sink.Schema.Key) == 0 {
		got = slices.Compact(got)
	}
	wantLines(s.t, got, change.Spell(change.Values(rows)))
}

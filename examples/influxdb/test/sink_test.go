// Package test runs the example in the sandbox, against a real InfluxDB. It has a folder of its own because Go
// takes C files beside it for cgo.
package test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/influxserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

const folder = "examples/influxdb"

var shared = daemon.Shared[*influxserver.Server]{Launch: func() (*influxserver.Server, error) { return influxserver.Launch(false) }}

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == readArgument {
		if err := printRows(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(shared.Main(m.Run))
}

type point = map[string]any

// sink has a measurement of its own.
type sink struct {
	*testing.T
	server     *influxserver.Server
	schema     batch.Schema
	properties map[string]string
	// granted is the one address that it may reach.
	granted string
	// rejected has "NUMBER COLUMN: REASON" for each row that was set aside.
	rejected []string
}

// newSink takes more properties as NAME=VALUE.
func newSink(t *testing.T, columns string, more ...string) *sink {
	built.NeedToolchain(t, "c")
	server := shared.Get(t)
	return &sink{T: t, server: server, granted: server.Address, schema: change.Columns(columns), properties: rig.With(map[string]string{
		"url": server.URL, "database": influxserver.Database, "measurement": randomid.New(), "username": influxserver.User, "password": influxserver.Password,
	}, more...)}
}

func (s *sink) start() (*sandbox.Instance, abi.Sink) {
	s.Helper()
	file, err := built.Connector(folder)
	rig.Must(s, err)
	module := built.Module(s, file, sandbox.Engines()[0], abi.AtLeastOnce)
	grants, err := grant.New(grant.Config{Net: []string{s.granted}})
	rig.Must(s, err)
	m, err := manifest.Load("../" + manifest.FileName)
	rig.Must(s, err)
	properties, err := manifest.Resolve(m.Properties, s.properties, nil)
	rig.Must(s, err)
	log := slog.New(slog.NewTextHandler(s.Output(), nil))
	instance, err := module.Start(s.Context(), sandbox.Config{
		Grants: grants, Log: log, GuestLog: log, Limits: sandbox.Limits{Memory: 256 << 20, Compute: time.Minute, Stall: time.Minute},
		Account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil), Counters: &sandbox.Counters{},
	})
	rig.Must(s, err)
	s.Cleanup(instance.Close)
	return instance, abi.Sink{Type: abi.AppendOnly, Schema: s.schema, Properties: properties}
}

func (s *sink) validate() error {
	instance, sink := s.start()
	return instance.Validate(s.Context(), sink)
}

// open returns a function that writes one batch, and sets rejected rows aside.
func (s *sink) open() func(rows ...[]any) error {
	s.Helper()
	instance, sink := s.start()
	sink.Role = abi.WriterRole
	_, err := instance.Open(s.Context(), sink)
	rig.Must(s, err)
	ctx := badrow.WithHandler(s.Context(), func(row badrow.Row) error {
		s.rejected = append(s.rejected, fmt.Sprintf("%d %s: %s", row.Number, row.Column, row.Reason))
		return nil
	})
	return func(rows ...[]any) error {
		s.Helper()
		builder := batch.NewBuilder(&s.schema)
		for _, row := range rows {
			rig.Must(s, builder.Append(batch.Insert, row...))
		}
		durable, err := instance.Write(ctx, builder.Batch())
		if durable != (err == nil) {
			s.Errorf("durable is %t after %v", durable, err)
		}
		return err
	}
}

func (s *sink) write(rows ...[]any) {
	s.Helper()
	rig.Must(s, s.open()(rows...))
}

func (s *sink) query(statement string) []point {
	s.Helper()
	rows, err := s.server.Query(s.properties["database"], statement)
	rig.Must(s, err)
	return rows
}

func (s *sink) points() []point {
	s.Helper()
	points, err := s.server.Points(s.properties["database"], s.properties["measurement"])
	rig.Must(s, err)
	return points
}

// want compares the points in any order. It leaves out the time and the writer unless there is a time column.
func (s *sink) want(want ...point) {
	s.Helper()
	spell := func(points []point) (lines []string) {
		for _, p := range points {
			if s.properties["time.column"] == "" {
				delete(p, "time")
				delete(p, "sinkhost_writer")
			}
			line, _ := json.Marshal(p)
			lines = append(lines, string(line))
		}
		slices.Sort(lines)
		return lines
	}
	if got, want := spell(s.points()), spell(want); !reflect.DeepEqual(got, want) {
		s.Errorf("the measurement has\n%.2000s\nand should have\n%.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantRejected takes the start of each.
func (s *sink) wantRejected(starts ...string) {
	s.Helper()
	if !slices.EqualFunc(s.rejected, starts, strings.HasPrefix) {
		s.Errorf("the rejections are\n%q\nand should start\n%q", s.rejected, starts)
	}
}

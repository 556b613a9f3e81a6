// Package test checks the C SDK: in the sandbox through the connector in testdata/probe, and natively under sanitizers.
package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const probeFolder = "sdk/c/test/testdata/probe"

type props = map[string]string

// probe starts instances of one module on one engine.
type probe struct {
	*testing.T
	module   *sandbox.Module
	grants   grant.Config
	log      bytes.Buffer
	counters sandbox.Counters
}

func onEachEngine(t *testing.T, test func(p *probe)) {
	built.NeedToolchain(t, "c")
	file, err := built.Connector(probeFolder)
	rig.Must(t, err)
	runOnEachEngine(t, file, test)
}

func runOnEachEngine(t *testing.T, file string, test func(p *probe)) {
	for _, engine := range sandbox.Engines() {
		t.Run(engine, func(t *testing.T) {
			test(&probe{T: t, module: built.Module(t, file, engine, abi.ExactlyOnce), grants: grant.Config{Dirs: []string{t.TempDir()}}})
		})
	}
}

func (p *probe) start() *sandbox.Instance {
	p.Helper()
	grants, err := grant.New(p.grants)
	rig.Must(p, err)
	log := slog.New(slog.NewTextHandler(&p.log, nil))
	instance, err := p.module.Start(p.Context(), sandbox.Config{
		Grants: grants, Log: log, GuestLog: log, Limits: sandbox.Limits{Memory: 256 << 20, Compute: time.Minute, Stall: time.Minute},
		Account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil), Counters: &p.counters,
	})
	rig.Must(p, err)
	p.Cleanup(instance.Close)
	return instance
}

func (p *probe) open(schema *batch.Schema, properties props) *sandbox.Instance {
	p.Helper()
	instance := p.start()
	_, err := instance.Open(p.Context(), abi.Sink{Name: "mine", Role: abi.WriterRole, Schema: *schema, Properties: properties})
	rig.Must(p, err)
	return instance
}

// notes returns what the probe has noted since they were last fetched.
func (p *probe) notes(instance *sandbox.Instance) string {
	p.Helper()
	notes, err := instance.Barrier(p.Context(), abi.Epoch{})
	rig.Must(p, err)
	return string(notes)
}

// do runs an action on the rows, in an instance of its own.
func (p *probe) do(rows *batch.Batch, properties props) (notes string, err error) {
	p.Helper()
	instance := p.open(rows.Schema(), properties)
	defer instance.Close()
	if _, err := instance.Write(p.Context(), rows); err != nil {
		return "", err
	}
	return p.notes(instance), nil
}

func (p *probe) sees(rows *batch.Batch, properties props, want string) {
	p.Helper()
	if got, err := p.do(rows, properties); err != nil || got != want {
		p.Errorf("%.80v: got %.400q, %v; want %.400q", properties, got, err, want)
	}
}

func (p *probe) fails(rows *batch.Batch, properties props, kind abi.ErrorKind, words ...string) {
	p.Helper()
	_, err := p.do(rows, properties)
	suite.WantError(p.T, err, kind, words...)
}

// texts returns rows of one varchar column.
func texts(t testing.TB, values ...string) *batch.Batch {
	var rows []suite.Change
	for _, value := range values {
		rows = append(rows, suite.Insert(value))
	}
	return suite.Batch(t, suite.Columns("text varchar"), rows...)
}

func asJSON(values ...any) (lines string) {
	for _, value := range values {
		text, _ := json.Marshal(value)
		lines += string(text) + "\n"
	}
	return lines
}

// wantJSON compares sequences of JSON values.
func wantJSON(t testing.TB, got, want string) {
	t.Helper()
	if !reflect.DeepEqual(decodeAll(t, got), decodeAll(t, want)) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func decodeAll(t testing.TB, text string) (values []any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	for decoder.UseNumber(); ; {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			t.Fatalf("%v in %q", err, text)
		}
		values = append(values, respell(value))
	}
}

// respell makes equal floats equal, such as 2 and 2.0, and keeps every digit of an integer.
func respell(value any) any {
	switch v := value.(type) {
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
			return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
		}
	case []any:
		for i := range v {
			v[i] = respell(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = respell(v[key])
		}
	}
	return value
}

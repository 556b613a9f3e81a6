package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

func loads(t *trial) { t.module() }

var secretName = regexp.MustCompile(`(?i)(^|[._-])(password|passphrase|secret|token|api[._-]?key)$`)

// manifestIsSound looks for what a host accepts, and an author cannot have meant.
func manifestIsSound(t *trial) {
	var faults []string
	for _, p := range t.Manifest.Properties {
		if secretName.MatchString(p.Name) && !p.Secret && manifest.IsText([]abi.Property{p}, p.Name) {
			faults = append(faults, "property "+p.Name+" is not marked secret, so its value would reach logs and the journal")
		}
		if p.Description == "" {
			t.note("property %s has no description", p.Name)
		}
		if _, own := manifest.Find(sink.HostProperties(abi.Buffer{}), p.Name); own {
			t.note("property %s is also the host's own", p.Name)
		}
	}
	for _, feature := range t.Manifest.Features {
		if !slices.Contains([]abi.Feature{abi.AddColumn, abi.DropColumn, abi.Truncate, abi.Unchanged}, feature) {
			t.note("this host does not know the feature %q", feature)
		}
	}
	if len(faults) > 0 {
		t.fail("%s", strings.Join(faults, "\n"))
	}
}

func validation(t *trial) {
	tb := t.notesTable(t.plainType())
	t.must(tb.validate())
	tb.want("before any row was written")
}

func rowsArrive(t *trial) {
	tb := t.notesTable(t.plainType())
	rows := append(change.Notes(0, 20, "first"), change.Insert(-1, nil))
	tb.deliver(rows[:1], rows[1:])
	tb.want("after one epoch", rows...)
	more := change.Notes(20, 30, "second")
	tb.deliver(more)
	tb.close()
	tb.want("after two epochs and sink_drop", slices.Concat(rows, more)...)
}

func sinkTypes(t *trial) {
	for _, sinkType := range t.Manifest.SinkTypes {
		tb := t.notesTable(sinkType)
		rows := change.Notes(0, 3, "a")
		if tb.deliver(rows); sinkType != abi.AppendOnly {
			tb.send(change.From(0, "a"), change.To(0, "b"), change.Delete(1, "a"))
			rows = changes{change.Insert(0, "b"), change.Insert(2, "a")}
		}
		tb.want("in a sink of type "+string(sinkType), rows...)
	}
}

func optionalExports(t *trial) {
	tb := t.notesTable(t.plainType())
	described := func() (schema *batch.Schema) {
		sink := tb.unbound()
		sink.Schema = batch.Schema{}
		t.must(tb.once(abi.ExportDescribe, func(i *sandbox.Instance) error {
			reply, err := i.Describe(t.ctx, sink)
			schema = reply.Schema
			return err
		}))
		return schema
	}
	described()
	rows := change.Notes(0, 4, "row")
	stage := tb.stage(rows[:2])
	t.must(in(abi.ExportIdle, tb.writer.instance.Idle(t.ctx)))
	if tb.publish(stage); tb.coordinator != nil {
		t.must(in(abi.ExportIdle, tb.coordinator.Idle(t.ctx)))
	}
	tb.deliver(rows[2:])
	if schema := described(); schema != nil && !tb.place.Shared && (schema.Index("id") < 0 || schema.Index("note") < 0) {
		t.fail("%s gives the columns %v for a target that has taken id and note", abi.ExportDescribe, schema.Columns)
	}
	tb.want("after idle calls", rows...)
}

func unknownFields(t *trial) {
	tb := t.notesTable(t.plainType())
	tb.meddler.future = true
	rows := change.Notes(0, 2, "row")
	if err := tb.try(rows); err != nil {
		t.must(fmt.Errorf("with a field added to each message, as a later host may: %w", err))
	}
	tb.want("with a field added to each message", rows...)
}

func notGranted(t *trial) {
	tb := t.notesTable(t.plainType())
	var err error
	tb.grants, err = grant.New(grant.Config{})
	t.must(err)
	tb.patience = 0
	if err = tb.validate(); err == nil {
		_, err = tb.writer.stage(tb.nextEpoch(), change.Notes(0, 1, "denied"))
	}
	if err == nil {
		t.note("the connector needed no address and no folder")
	} else if abi.KindOf(err) != abi.Denied {
		t.fail("with nothing granted, the error should be of the kind denied, so that the operator is told the flag: %s", describe(err))
	}
}

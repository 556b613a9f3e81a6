package suite

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/kit/conformance"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

// Refused is the fate of a sample that the target cannot hold.
const Refused = conformance.Refused

// The kit's samples and names.
var (
	Samples        = conformance.Samples
	LongDecimal    = conformance.LongDecimal
	AwkwardText    = conformance.AwkwardText
	AwkwardColumns = conformance.AwkwardColumns
)

// Conform runs the kit, as with --quick unless SINKHOST_KIT is "full", and with SINKHOST_SEED as its seed.
// Every check must be proven, but for the one that changes columns under Place.Rows. It needs no Logins, Crash or Start.
func Conform(t *testing.T, target Target) {
	module, err := built.Connector(target.Connector)
	rig.Must(t, err)
	config := conformance.Config{
		Engines: sandbox.Engines(), Cache: built.Cache(), Types: target.Types,
		Limits: sandbox.Limits{Memory: 512 << 20, Compute: time.Minute, Stall: 5 * time.Minute},
		Quick:  os.Getenv("SINKHOST_KIT") != "full", Seed: uint64(setting(t, "SINKHOST_SEED", 1)),
	}
	if target.SecondStore && config.Quick {
		config.Engines = config.Engines[:1]
	}
	for _, kind := range target.NotInKeys {
		config.NotInKeys = append(config.NotInKeys, kind.String())
	}
	config.Wasm, err = os.ReadFile(module)
	rig.Must(t, err)
	granted := grant.Config{Net: target.Addresses}
	if target.Dir != "" {
		granted.Dirs = []string{target.Dir}
	}
	config.Grants, err = grant.New(granted)
	rig.Must(t, err)
	kit, err := conformance.New(config)
	rig.Must(t, err)
	defer kit.Close()
	for _, check := range kit.Checks() {
		if target.MergesEqualRows && strings.HasSuffix(check.Name, "/equal rows are all kept") ||
			target.InOrderOfArrival && strings.HasSuffix(check.Name, "/deletes precede other writers' upserts") {
			continue
		}
		t.Run(check.String(), func(t *testing.T) {
			result := kit.RunCheck(t.Context(), check, kitTarget{t, target})
			if result.Status == conformance.Failed || result.Status == conformance.Unproven && check.Name != "features/columns" {
				t.Errorf("%s: %s\n%s", result.Status, result.Detail, result.Logs)
			} else if result.Detail != "" {
				t.Log(result.Detail)
			}
		})
	}
}

type kitTarget struct {
	t *testing.T
	Target
}

func (k kitTarget) Create(sink abi.Sink, awkward bool) (conformance.Place, error) {
	name := "t"
	if awkward {
		name = k.Awkward
	}
	place, columns := k.create(k.t, name, sink.Schema), sink.Schema.Columns
	return conformance.Place{Properties: place.Properties, Rows: func(_ context.Context, now abi.Sink) (rows []conformance.Row, _ error) {
		if !slices.EqualFunc(now.Schema.Columns, columns, func(a, b batch.Field) bool { return a.Name == b.Name }) {
			return nil, conformance.ErrCannotRead
		}
		for _, values := range place.Rows() {
			row := conformance.Row{}
			for i, value := range values {
				row[columns[i].Name] = value
			}
			rows = append(rows, row)
		}
		return rows, nil
	}}, nil
}

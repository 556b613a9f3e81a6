package conformance

import (
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// Check is one claim about a connector, on one engine.
type Check struct {
	Engine string
	// Name is GROUP/CLAIM.
	Name string

	mode abi.CommitMode
	run  func(*trial)
	// essential is a check whose failure would only be repeated by the rest.
	essential bool
}

func (c Check) String() string { return c.Engine + "/" + c.Name }

// Checks lists those that apply to the manifest, in the order in which to run them.
func (k *Kit) Checks() (all []Check) {
	for _, engine := range k.config.Engines {
		for _, check := range k.claims() {
			check.Engine = engine
			all = append(all, check)
		}
	}
	return all
}

func (k *Kit) claims() (checks []Check) {
	m := k.Manifest
	modes := []abi.CommitMode{abi.Local}
	if m.Guarantee == abi.ExactlyOnce {
		modes = []abi.CommitMode{abi.Coordinated, abi.Local}
	}
	mode := modes[0]
	add := func(name string, run func(*trial)) { checks = append(checks, Check{Name: name, mode: mode, run: run}) }
	addIf := func(applies bool, name string, run func(*trial)) {
		if applies {
			add(name, run)
		}
	}
	declares := func(feature abi.Feature) bool { return slices.Contains(m.Features, feature) }
	keyed, appends := k.keyedType() != "", slices.Contains(m.SinkTypes, abi.AppendOnly)

	add("module/loads", loads)
	add("lifecycle/validation changes nothing", validation)
	add("lifecycle/rows arrive", rowsArrive)
	for i := range checks {
		checks[i].essential = true
	}
	add("module/manifest", manifestIsSound)
	add("lifecycle/every declared sink type", sinkTypes)
	add("lifecycle/optional exports", optionalExports)
	add("lifecycle/unknown fields are ignored", unknownFields)
	add("lifecycle/a refusal is reported as denied", notGranted)
	add("properties/bad values are refused", badProperties)
	add("values/every type with its edge values", types)
	addIf(keyed, "values/keys of every type", keyTypes)
	addIf(keyed, "values/keys that look alike", lookAlikes)
	addIf(keyed && declares(abi.Unchanged), "features/unchanged", unchanged)
	addIf(declares(abi.Truncate), "features/truncate", truncate)
	addIf(declares(abi.AddColumn) || declares(abi.DropColumn), "features/columns", alteredColumns)
	add("memory/levels off", memoryLevelsOff)

	for _, mode = range modes {
		group := string(mode) + "/"
		coordinated := mode == abi.Coordinated
		add(group+"empty epochs", emptyEpochs)
		add(group+"a huge epoch", hugeEpoch)
		addIf(appends, group+"equal rows are all kept", equalRows)
		add(group+"awkward names and text", awkward)
		addIf(keyed, group+"key order", keyOrder)
		addIf(keyed, group+"keys move between writers", twoWriters)
		addIf(keyed && coordinated, group+"deletes precede other writers' upserts", deletesFirst)
		add(group+"files are synced before the answer", synced)
		addIf(coordinated, group+"only committed stages appear", onlyCommitted)
		addIf(coordinated, group+"a repeated commit applies nothing", repeatedCommit)
		addIf(coordinated, group+"a missing stage is an error", missingStage)
		addIf(coordinated, group+"a deposed coordinator doubles nothing", deposed)
		addIf(keyed && coordinated, group+"a deposed coordinator undoes nothing", deposedUpserts)
		add(group+"a new timeline starts anew", newTimeline)
		for _, sinkType := range []abi.SinkType{abi.AppendOnly, k.keyedType()} {
			applies := slices.Contains(m.SinkTypes, sinkType)
			addIf(applies, fmt.Sprintf("%skilled at every step, %s", group, sinkType), func(t *trial) { faults(t, sinkType, sandbox.Kill) })
			addIf(applies, fmt.Sprintf("%sconnections cut at every step, %s", group, sinkType), func(t *trial) { faults(t, sinkType, sandbox.Cut) })
		}
	}
	return checks
}

// keyedType is empty for a connector that only appends.
func (k *Kit) keyedType() abi.SinkType {
	for _, sinkType := range []abi.SinkType{abi.Upsert, abi.Retract} {
		if slices.Contains(k.Manifest.SinkTypes, sinkType) {
			return sinkType
		}
	}
	return ""
}

// plainType is append-only where it can be, since upserts hide a row that came twice.
func (k *Kit) plainType() abi.SinkType {
	if slices.Contains(k.Manifest.SinkTypes, abi.AppendOnly) {
		return abi.AppendOnly
	}
	return k.keyedType()
}

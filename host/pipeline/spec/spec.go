// Package spec reads the definition of a pipeline: from YAML or JSON, or from the flags of `sinkhost run`.
package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Spec is a pipeline as its author wrote it.
type Spec struct {
	Name string
	// Source and Sink hold properties, and Own the rest of the file.
	Source, Sink, Own map[string]string
}

// MarshalJSON writes what Parse reads.
func (s Spec) MarshalJSON() ([]byte, error) {
	all := map[string]any{"name": s.Name, "source": s.Source, "sink": s.Sink}
	for name, value := range s.Own {
		all[name] = value
	}
	return json.Marshal(all)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Spec) UnmarshalJSON(text []byte) error {
	var all map[string]json.RawMessage
	err := json.Unmarshal(text, &all)
	*s = Spec{Source: map[string]string{}, Sink: map[string]string{}, Own: map[string]string{}}
	for name, value := range all {
		if part, ok := map[string]any{"name": &s.Name, "source": &s.Source, "sink": &s.Sink}[name]; ok {
			err = cmp.Or(err, json.Unmarshal(value, part))
			continue
		}
		var setting string
		err = cmp.Or(err, json.Unmarshal(value, &setting))
		s.Own[name] = setting
	}
	return err
}

// Clone returns a copy that can be changed.
func (s Spec) Clone() Spec {
	return Spec{s.Name, maps.Clone(s.Source), maps.Clone(s.Sink), maps.Clone(s.Own)}
}

// BaseDir is the setting that says where relative paths count from.
const BaseDir = "base_dir"

// maxParallel bounds writers and tasks.
const maxParallel = 256

func count(name, fallback, description string) abi.Property {
	return abi.Property{Name: name, Type: abi.IntProperty, Default: fallback, Min: new(int64(1)), Max: new(int64(maxParallel)), Description: description}
}

func duration(name, fallback, description string) abi.Property {
	return abi.Property{Name: name, Type: abi.DurationProperty, Default: fallback, Min: new(int64(10)), Max: new(int64(1000 * 24 * 3600e3)), Description: description}
}

// Declared lists what a file holds beside name, source and sink.
var Declared = []abi.Property{
	count("parallelism", "1", "The writers of each table."),
	duration("checkpoint_interval", "1s", "How long rows are gathered for one commit."),
	count("task.count", "", "The task groups that the partitions are dealt to; as many as parallelism if not given."),
	duration("task.duration", "1h", "How long a task runs before its group commits and rolls over to a new one."),
	count("task.count.max", "", "Turns scaling on: the count of task groups follows the lag, up to this."),
	count("task.count.min", "1", "The fewest task groups that scaling leaves."),
	{Name: "scale.up.lag", Type: abi.IntProperty, Default: "100000", Min: new(int64(1)), Description: "The total lag, in the source's unit, above which the count doubles."},
	{Name: "scale.down.lag", Type: abi.IntProperty, Default: "1000", Min: new(int64(0)), Description: "The total lag at or below which the count falls by one."},
	duration("scale.cooldown", "1m", "How long the lag must stay beyond one of those before the count changes, and so the least time between two changes."),
	{Name: BaseDir, Description: "The folder that relative paths count from. It is that of the file; without one, the host's working folder."},
}

// Settings is what Spec.Own comes to.
type Settings struct {
	Parallelism  int
	Interval     time.Duration
	Tasks        int
	TaskDuration time.Duration
	Scaling      Scaling
}

// Scaling is off if Max is 0.
type Scaling struct {
	Min, Max int
	Up, Down int64
	Cooldown time.Duration
}

var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,99}$`)

// Check refuses a definition that no host could run, and returns its settings.
func (s Spec) Check() (Settings, error) {
	own, err := manifest.Resolve(Declared, s.Own, nil)
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(own[name], 10, 64)
		return n
	}
	span := func(name string) time.Duration { return time.Duration(number(name)) * time.Millisecond }
	settings := Settings{
		Parallelism: int(number("parallelism")), Interval: span("checkpoint_interval"),
		Tasks: int(cmp.Or(number("task.count"), number("parallelism"))), TaskDuration: span("task.duration"),
		Scaling: Scaling{
			Min: int(number("task.count.min")), Max: int(number("task.count.max")),
			Up: number("scale.up.lag"), Down: number("scale.down.lag"), Cooldown: span("scale.cooldown"),
		},
	}
	switch scaling := settings.Scaling; {
	case err != nil:
	case !namePattern.MatchString(s.Name):
		err = invalid("the name %.100q must be up to 100 letters, digits, _, . and -, starting with a letter or a digit", s.Name)
	case s.Source["connector"] == "" || s.Sink["connector"] == "":
		err = invalid("a pipeline needs a source and a sink, each with a connector, as in source: {connector: file, path: orders.csv}")
	case scaling.Max > 0 && scaling.Min > scaling.Max:
		err = invalid("task.count.min is above task.count.max")
	case scaling.Max > 0 && scaling.Down >= scaling.Up:
		err = invalid("scale.down.lag must be below scale.up.lag")
	case scaling.Max > 0:
		settings.Tasks = min(max(settings.Tasks, scaling.Min), scaling.Max)
	}
	return settings, err
}

func invalid(format string, args ...any) error { return abi.Errorf(abi.InvalidConfig, format, args...) }

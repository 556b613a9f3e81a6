package quota

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Kind is one quota.
type Kind int

// The quotas. CPU is in nanoseconds a second, CallTime in nanoseconds.
const (
	InstanceMemory Kind = iota
	Memory
	CallTime
	CPU
	Streams
	Connections
	OpenFiles
	Disk
	Bytes
	LogBytes
	Modules
	ModuleSize
	Compiles
	// Kinds is how many there are.
	Kinds
)

// Unlimited is the limit that is never reached.
const Unlimited = math.MaxInt64

type unit int

const (
	count unit = iota
	size
	duration
	cores
)

var kinds = [Kinds]struct {
	name string
	unit unit
	// summed says that the ceiling also bounds all tenants together.
	summed   bool
	min, max int64
}{
	InstanceMemory: {"instance_memory", size, false, 1 << 20, 2 << 30},
	Memory:         {"memory", size, true, 1 << 20, Unlimited},
	CallTime:       {"call_time", duration, false, 1e6, 24 * 3600e9},
	CPU:            {"cpu", cores, true, 1e7, Unlimited},
	Streams:        {"streams", count, true, 0, maxStreams},
	Connections:    {"connections", count, true, 0, Unlimited},
	OpenFiles:      {"open_files", count, true, 0, Unlimited},
	Disk:           {"disk", size, false, 0, Unlimited},
	Bytes:          {"bytes_per_second", size, true, 1 << 10, Unlimited},
	LogBytes:       {"log_bytes_per_second", size, true, 1, Unlimited},
	Modules:        {"modules", count, false, 0, Unlimited},
	ModuleSize:     {"module_size", size, false, 0, 256 << 20},
	Compiles:       {"compiles", count, true, 1, 64},
}

// maxStreams keeps the process from Go's limit of 10,000 threads, since a waiting call holds one.
const maxStreams = 8000

// String returns the name that the configuration and errors use.
func (k Kind) String() string { return kinds[k].name }

// Named returns the quota that has a name.
func Named(name string) (Kind, error) {
	var names []string
	for k := range Kinds {
		if names = append(names, k.String()); k.String() == name {
			return k, nil
		}
	}
	return 0, fmt.Errorf("there is no quota %.60q; the nearest is %q", name, manifest.Nearest(name, names))
}

// Limits holds a value for each quota.
type Limits [Kinds]int64

// Ceiling returns the highest values that quotas can have.
func Ceiling() (l Limits) {
	for k := range Kinds {
		l[k] = kinds[k].max
	}
	l[Compiles] = int64(max(2, runtime.NumCPU()/2))
	return l
}

// Defaults returns the quotas of a configured tenant.
func Defaults() Limits {
	return Limits{
		InstanceMemory: 512 << 20, Memory: 2 << 30, CallTime: 30e9, CPU: int64(max(2, runtime.NumCPU())) * 1e9 / 2,
		Streams: 128, Connections: 256, OpenFiles: 1024, Disk: 100 << 30, Bytes: 1 << 30, LogBytes: 64 << 10,
		Modules: 32, ModuleSize: 64 << 20, Compiles: 1,
	}
}

// Parse reads a value as the configuration spells it.
func (k Kind) Parse(text string) (n int64, err error) {
	switch unit := kinds[k].unit; {
	case text == "unlimited":
		n = Unlimited
	case unit == size:
		n, err = manifest.ParseSize(text)
	case unit == duration:
		var d time.Duration
		if d, err = time.ParseDuration(text); err != nil {
			err = errors.New("is not a duration such as 30s")
		}
		n = int64(d)
	case unit == cores:
		var f float64
		if f, err = strconv.ParseFloat(text, 64); err != nil || !(f >= 0 && f < 1e6) {
			err = errors.New("is not a number of cores such as 0.25")
		}
		n = int64(math.Round(f * 1e9))
	default:
		if n, err = strconv.ParseInt(text, 10, 64); err != nil {
			err = errors.New("is not a whole number")
		}
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("%.60q %w", text, err)
	case n < kinds[k].min:
		return 0, fmt.Errorf("%s is below the minimum of %s", text, k.Format(kinds[k].min))
	case n > kinds[k].max:
		return 0, fmt.Errorf("%s is above the maximum of %s", text, k.Format(kinds[k].max))
	}
	return n, nil
}

// Format spells a value for people, exactly, in a way that Parse reads.
func (k Kind) Format(n int64) string {
	switch unit := kinds[k].unit; {
	case n == Unlimited:
		return "unlimited"
	case unit == duration:
		return time.Duration(n).String()
	case unit == cores:
		return strconv.FormatFloat(k.Natural(n), 'f', -1, 64)
	case unit == size && n > 0:
		for i, name := range []string{"TiB", "GiB", "MiB", "KiB"} {
			if shift := 40 - 10*i; n%(1<<shift) == 0 {
				return strconv.FormatInt(n>>shift, 10) + name
			}
		}
	}
	return strconv.FormatInt(n, 10)
}

// Natural converts a value to bytes, seconds, cores or a count.
func (k Kind) Natural(n int64) float64 {
	if unit := kinds[k].unit; unit == duration || unit == cores {
		return float64(n) / 1e9
	}
	return float64(n)
}

// FromNatural undoes Natural.
func (k Kind) FromNatural(value float64) int64 { return int64(math.Round(value / k.Natural(1))) }

// FormatUse spells Usage.Used for people, roughly.
func (k Kind) FormatUse(n int64) string {
	switch k {
	case CPU:
		return time.Duration(n).Round(time.Millisecond).String() + " in all"
	case Bytes, LogBytes:
		return fmt.Sprintf("%.1fMiB in all", float64(n)/(1<<20))
	case Memory, Disk:
		return fmt.Sprintf("%.1fMiB", float64(n)/(1<<20))
	case InstanceMemory, CallTime, ModuleSize:
		return "-"
	default:
		return k.Format(n)
	}
}

package conformance

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// badValues returns some that get past the host's own checks. None of them can be the name of a machine.
func badValues(p abi.Property) []string {
	bound := func(limit *int64, otherwise int64) string {
		if limit != nil {
			otherwise = *limit
		}
		return strconv.FormatInt(otherwise, 10)
	}
	switch p.Type {
	case "", abi.StringProperty, abi.PrefixProperty:
		if len(p.Values) == 0 {
			return []string{" \"'`;\\%s%n{{/../\r\n\x00é", " ", strings.Repeat("too long ", 10_000)}
		}
	case abi.AddressProperty:
		return []string{"not an address", " :99999", "[ ://%"}
	case abi.IntProperty:
		return []string{bound(p.Min, math.MinInt64), bound(p.Max, math.MaxInt64), "0"}
	case abi.SizeProperty:
		return []string{bound(p.Min, 0), bound(p.Max, 1<<60)}
	case abi.DurationProperty:
		return []string{bound(p.Min, 0) + "ms", bound(p.Max, 1<<42) + "ms"}
	case abi.PEMProperty:
		return []string{"-----BEGIN NOTHING-----\n"}
	}
	return nil
}

// badProperties changes one property at a time. The connector may take a value or refuse it, but not
// crash, and not leave the user with an error of no kind.
func badProperties(t *trial) {
	tb := t.notesTable(t.plainType())
	random := rand.New(rand.NewPCG(t.config.Seed, 1))
	tried, refused := 0, 0
	for _, p := range t.Manifest.Properties {
		values := badValues(p)
		if t.config.Quick && len(values) > 0 {
			values = values[random.IntN(len(values)):][:1]
		}
		for _, value := range values {
			given := maps.Clone(tb.place.Properties)
			maps.DeleteFunc(given, func(name, _ string) bool {
				_, same := manifest.Find([]abi.Property{p}, name)
				return same
			})
			name := strings.Replace(p.Name, "*", "x", 1)
			if given[name] = value; tb.resolve(given) != nil {
				continue
			}
			tried++
			err := tb.validate()
			if err != nil {
				refused++
			}
			if abi.KindOf(err) == abi.InvalidConfig { // a writer may be opened without a validation
				err = tb.writer.connect()
				tb.close()
			}
			if err != nil && abi.KindOf(err) == abi.Fatal {
				t.fail("with %s, the connector should work or fail with a kind such as invalid_config: %s", fmt.Sprintf("%s = %.40q", name, value), describe(err))
			}
		}
	}
	if tried == 0 {
		t.skip("the host's own checks cover every property")
	}
	t.note("tried %d values, of which it refused %d", tried, refused)
}

package manifest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

var propertyTypes = []abi.PropertyType{
	"", abi.StringProperty, abi.IntProperty, abi.BoolProperty, abi.DurationProperty, abi.SizeProperty,
	abi.AddressProperty, abi.FolderProperty, abi.LocationProperty, abi.PrefixProperty, abi.PEMProperty,
}

// normalize returns the one spelling in which a connector sees a value.
func normalize(p abi.Property, value string) (string, error) {
	normal, err := parse(p, value)
	switch {
	case err == nil:
		return normal, nil
	case p.Secret:
		return "", fmt.Errorf("the value %w", err)
	default:
		return "", fmt.Errorf("%.100q %w", value, err)
	}
}

func parse(p abi.Property, value string) (string, error) {
	trimmed := strings.TrimSpace(value)
	if len(p.Values) > 0 {
		i := slices.IndexFunc(p.Values, func(v string) bool { return strings.EqualFold(v, trimmed) })
		if i < 0 {
			return "", errors.New("is not one of " + strings.Join(p.Values, ", "))
		}
		return p.Values[i], nil
	}
	var n int64
	var err error
	unit := ""
	switch p.Type {
	case abi.BoolProperty:
		b, err := strconv.ParseBool(strings.ToLower(trimmed))
		if err != nil {
			return "", errors.New("is not true or false")
		}
		return strconv.FormatBool(b), nil
	case abi.IntProperty:
		if n, err = strconv.ParseInt(trimmed, 10, 64); err != nil {
			err = errors.New("is not a whole number")
		}
	case abi.DurationProperty:
		n, err = parseMillis(trimmed)
		unit = " ms"
	case abi.SizeProperty:
		n, err = ParseSize(trimmed)
		unit = " bytes"
	default:
		return value, nil
	}
	switch {
	case err != nil:
		return "", err
	case p.Min != nil && n < *p.Min:
		return "", fmt.Errorf("is below the minimum of %d%s", *p.Min, unit)
	case p.Max != nil && n > *p.Max:
		return "", fmt.Errorf("is above the maximum of %d%s", *p.Max, unit)
	}
	return strconv.FormatInt(n, 10), nil
}

func parseMillis(text string) (int64, error) {
	text = strings.ReplaceAll(text, " ", "")
	d, err := time.ParseDuration(text)
	if err != nil && strings.Trim(text, "0123456789.") == "" {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return 0, errors.New("is not a duration such as 500ms, 90s or 1h30m")
	}
	return int64((d + time.Millisecond - 1) / time.Millisecond), nil
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// ParseSize reads a number of bytes such as 4096, 64MiB or 1.5GB. Its error continues a sentence
// that starts with the text.
func ParseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	factor, known := sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || !known || n*factor >= math.MaxInt64 {
		return 0, errors.New("is not a size such as 4096, 64MiB or 1GB")
	}
	return int64(n * factor), nil
}

package kafka

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// resetOffsets takes PARTITION or TOPIC:PARTITION as names, and a number, earliest or latest as values.
func resetOffsets(ctx context.Context, env *source.Env, stored source.Positions, given map[string]string) (changes source.Positions, err error) {
	settings, err := readSettings(env)
	if err != nil {
		return nil, err
	}
	c, err := connect(env)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	err = c.withLayout(ctx, func(l layout) error {
		at, err := c.locate(ctx, l, given)
		if err != nil {
			return err
		}
		if len(stored) == 0 { // the other partitions would otherwise count as new ones
			starts, err := c.starts(ctx, l, settings.startAt)
			if err != nil {
				return err
			}
			maps.Copy(starts, at)
			at = starts
		}
		changes = at.stored()
		for name := range stored {
			if partition, _ := partitionNamed(name); !slices.Contains(l.partitions(), partition) {
				changes[name] = "" // of an earlier topic of this name
			}
		}
		return nil
	})
	return changes, err
}

func (c *cluster) locate(ctx context.Context, l layout, given map[string]string) (positions, error) {
	firsts, err := c.offsets(ctx, l, l.partitions(), earliest, committed)
	if err != nil {
		return nil, err
	}
	ends, err := c.offsets(ctx, l, l.partitions(), latest, committed)
	if err != nil {
		return nil, err
	}
	at := positions{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		partition, ok := partitionNamed(strings.TrimPrefix(name, c.topic+":"))
		if _, exists := l.leaders[partition]; !ok || !exists {
			return nil, abi.Errorf(abi.InvalidConfig, "%.100q is not a partition of topic %q, which has 0 to %d; write PARTITION=OFFSET", name, c.topic, len(l.leaders)-1)
		} else if _, twice := at[partition]; twice {
			return nil, abi.Errorf(abi.InvalidConfig, "partition %d is given twice", partition)
		}
		offset, err := strconv.ParseInt(given[name], 10, 64)
		switch first, end := firsts[partition], ends[partition]; {
		case given[name] == "earliest":
			offset = first
		case given[name] == "latest":
			offset = end
		case err != nil || offset < first || offset > end:
			return nil, abi.Errorf(abi.InvalidConfig, "%.100q is not an offset of partition %d of topic %q; write earliest, latest or a number from %d to %d", given[name], partition, c.topic, first, end)
		}
		at[partition] = position{offset, noEpoch, l.identity()}
	}
	return at, nil
}

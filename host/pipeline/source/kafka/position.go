package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

const noEpoch = -1

// position is stored under its partition's number.
type position struct {
	// Offset is the next one to read.
	Offset int64 `json:"offset"`
	// Epoch is the leader's epoch in which the offset before it was written, or noEpoch.
	Epoch int32 `json:"leader_epoch"`
	// Topic is the topic's identity.
	Topic string `json:"topic_id,omitempty"`
}

type positions map[int32]position

func partitionName(partition int32) string { return strconv.Itoa(int(partition)) }

func partitionNamed(name string) (partition int32, ok bool) {
	n, err := strconv.ParseInt(name, 10, 32)
	return int32(n), err == nil && n >= 0 && partitionName(int32(n)) == name
}

func readPositions(stored source.Positions) (positions, error) {
	at := positions{}
	for name, value := range stored {
		var p position
		partition, ok := partitionNamed(name)
		if err := json.Unmarshal([]byte(value), &p); err != nil || !ok {
			return nil, fmt.Errorf("the stored position %.60q is not one of a kafka source; give the pipeline another name", name)
		}
		at[partition] = p
	}
	return at, nil
}

func (at positions) stored() source.Positions {
	stored := source.Positions{}
	for partition, p := range at {
		value, _ := json.Marshal(p) // numbers and text cannot fail
		stored[partitionName(partition)] = string(value)
	}
	return stored
}

func (at positions) partitions() []int32 { return slices.Sorted(maps.Keys(at)) }

// of returns a partition's position. Every partition of the first start has one, so any other is newer
// than the pipeline and is owed from offset 0.
func (at positions) of(partition int32, topic string) position {
	if p, ok := at[partition]; ok {
		return p
	}
	return position{0, noEpoch, topic}
}

// starts returns where a first start begins.
func (c *cluster) starts(ctx context.Context, l layout, startAt int64) (positions, error) {
	// The ends come first: a record that arrives between the two questions must not lie before the start.
	ends, err := c.offsets(ctx, l, l.partitions(), latest, committed)
	found := ends
	if err == nil && startAt != latest {
		found, err = c.offsets(ctx, l, l.partitions(), startAt, committed)
	}
	at := positions{}
	for partition, offset := range found {
		if offset < 0 {
			offset = ends[partition]
		}
		at[partition] = position{offset, noEpoch, l.identity()}
	}
	return at, err
}

// verify fails if reading on from the positions would skip records, or read others than were there.
func (c *cluster) verify(ctx context.Context, l layout, at positions) error {
	for partition, p := range at {
		if _, exists := l.leaders[partition]; p.Topic != "" && l.identity() != "" && p.Topic != l.identity() {
			return c.recreated(l, at)
		} else if !exists && l.identity() == "" {
			return c.recreated(l, at)
		} else if !exists {
			return c.explain(fmt.Errorf("a broker does not know partition %d yet", partition))
		}
	}
	firsts, err := c.offsets(ctx, l, at.partitions(), earliest, uncommitted)
	if err != nil {
		return err
	}
	ends, err := c.offsets(ctx, l, at.partitions(), latest, uncommitted)
	if err != nil {
		return err
	}
	cuts, err := c.truncations(ctx, l, at)
	if err != nil {
		return err
	}
	var causes, remedies []string
	for _, partition := range at.partitions() {
		offset, cause, remedy := at[partition].Offset, "", "earliest"
		switch cut, truncated := cuts[partition]; {
		case offset < firsts[partition]:
			cause = fmt.Sprintf("offsets %d to %d were deleted before they were read", offset, firsts[partition]-1)
		case truncated && cut >= firsts[partition]:
			cause, remedy = fmt.Sprintf("its log was cut back to offset %d after it was read up to %d", cut, offset), fmt.Sprint(cut)
		case offset > ends[partition]:
			cause = fmt.Sprintf("it ends at offset %d, and was read up to %d", ends[partition], offset)
		case truncated:
			cause = fmt.Sprintf("its log is no longer the one that was read up to offset %d", offset)
		default:
			continue
		}
		causes, remedies = append(causes, fmt.Sprintf("partition %d: %s", partition, cause)), append(remedies, fmt.Sprintf("%d=%s", partition, remedy))
	}
	if len(causes) > 3 {
		causes = append(causes[:3], fmt.Sprintf("and %d more partitions", len(causes)-3))
	} else if len(causes) == 0 {
		return nil
	}
	return c.stuck(strings.Join(causes, "; "), remedies)
}

func (c *cluster) recreated(l layout, at positions) error {
	var remedies []string
	for _, partition := range l.partitions() {
		if at[partition].Topic != l.identity() || l.identity() == "" {
			remedies = append(remedies, fmt.Sprintf("%d=earliest", partition))
		}
	}
	return c.stuck("it was deleted and created again, or these are other brokers, so the stored offsets do not apply", remedies)
}

func (c *cluster) stuck(cause string, offsets []string) error {
	return abi.Errorf(abi.TargetMismatch, "topic %q: %s. To go on all the same, run `sinkhost pipeline reset-offsets %s %s`, or add `--reset-offsets %s` to `sinkhost run`",
		c.topic, cause, c.env.Pipeline, strings.Join(offsets, " "), strings.Join(offsets, " --reset-offsets "))
}

// truncations finds the partitions whose leader no longer has what was read, even if new records have
// filled those offsets since. It returns where each log parts from what was read, or -1 if unknown.
func (c *cluster) truncations(ctx context.Context, l layout, at positions) (map[int32]int64, error) {
	cuts := map[int32]int64{}
	doubtful := slices.DeleteFunc(at.partitions(), func(p int32) bool {
		return at[p].Epoch < 0 || l.leaders[p].epoch < 0 || at[p].Epoch == l.leaders[p].epoch
	})
	for broker, led := range l.byBroker(doubtful) {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: c.topic}
		for _, p := range led {
			if at[p].Epoch > l.leaders[p].epoch {
				return nil, c.explain(fmt.Errorf("partition %d was read in leader epoch %d, and a broker knows only of %d", p, at[p].Epoch, l.leaders[p].epoch))
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: p, CurrentLeaderEpoch: l.leaders[p].epoch, LeaderEpoch: at[p].Epoch})
		}
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID, request.Topics = -1, []kmsg.OffsetForLeaderEpochRequestTopic{topic}
		response, err := c.ask(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.OffsetForLeaderEpochResponse).Topics {
			for _, p := range topic.Partitions {
				if err := c.refusal(p.Partition, p.ErrorCode); err != nil {
					return nil, err
				} else if p.EndOffset < at[p.Partition].Offset {
					cuts[p.Partition] = p.EndOffset
				}
			}
		}
	}
	return cuts, nil
}

package sink

import (
	"cmp"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// Options are the properties that the host acts on itself.
type Options struct {
	// Mode is empty when each epoch chooses its own.
	Mode          abi.CommitMode
	CommitTimeout time.Duration
	RetryTimeout  time.Duration
	BatchSize     int
	MaxBuffered   int
	SpoolSize     int64
	DeadLetters   bool
	MaxRejected   int
}

const engineOption = "Over gRPC the engine acts on this itself, and it is ignored; a pipeline [applies it](pipelines.md#options-of-the-sink)."

// PipelineProperties are the ones that whoever sends the rows acts on.
var PipelineProperties = []abi.Property{
	{Name: "force_append_only", Type: abi.BoolProperty, Default: "false", Description: "As ignore_delete, and the sink is append-only unless type says otherwise."},
	{Name: "ignore_delete", Type: abi.BoolProperty, Default: "false", Description: "Leave out deletes and TRUNCATE, and make an insert of each update."},
	{Name: "commit_checkpoint_interval", Type: abi.IntProperty, Default: "1", Min: new(int64(1)), Max: new(int64(100_000)),
		Description: "Commit once in so many times checkpoint_interval."},
	{Name: "snapshot", Type: abi.BoolProperty, Default: "true", Description: "Begin with the rows that a postgres-cdc or risingwave table has, and not only with its changes."},
	{Name: "force_compaction", Type: abi.BoolProperty, Default: "false", Description: "Pass on only the last change of each key within a commit, or within 32 MiB of one writer's changes."},
	{Name: "sink_rate_limit", Type: abi.IntProperty, Min: new(int64(1)), Max: new(int64(1 << 30)), Description: "The most rows a second, on average."},
	{Name: "auto.schema.change", Type: abi.BoolProperty, Default: "true", Description: "Add and drop the target's columns with the source's. If false, such a change stops the pipeline."},
}

// HostProperties declares the properties of every sink, with a connector's own defaults.
func HostProperties(buffer abi.Buffer) []abi.Property {
	properties := []abi.Property{
		{Name: "connector", Required: true, Description: "The connector's name or alias. NAME@VERSION or NAME@sha256:DIGEST pins the sink to one version."},
		{Name: "type", Values: []string{"append-only", "upsert", "retract", "debezium"},
			Description: "Which changes the stream holds; debezium is retract. The default is the type that the client sends, or else upsert with a key and append-only without."},
		{Name: "primary_key", Description: "The key's columns, separated by commas, for a client that sends no key in its schema."},
		{Name: "commit.mode", Values: []string{string(abi.Local), string(abi.Coordinated)},
			Description: "Who makes rows visible. By default an epoch is coordinated if the connector can be and the sink has a coordinator stream open when the epoch begins."},
		{Name: "commit.timeout", Type: abi.DurationProperty, Default: "10m", Min: new(int64(1)),
			Description: "How long a write or a commit may go without progress."},
		{Name: "retry.timeout", Type: abi.DurationProperty, Default: "1m",
			Description: "How long the host tries to heal a failure before the stream fails. 0 turns healing off."},
		{Name: "write.batch.size", Type: abi.SizeProperty, Default: cmp.Or(buffer.BatchSize, "8MiB"), Min: new(int64(1)), Max: new(int64(64 << 20)),
			Description: "The size at which gathered rows go to the connector. A connector may have its own default."},
		{Name: "write.task.max.size", Type: abi.SizeProperty, Default: cmp.Or(buffer.MaxSize, "64MiB"), Min: new(int64(1)), Max: new(int64(1 << 30)),
			Description: "The size of all of a writer's gathered rows at which its largest bucket goes to the connector."},
		{Name: "write.spool.size", Type: abi.SizeProperty, Default: "1GiB",
			Description: "How much of an open epoch a writer keeps for healing. A larger epoch is delivered, but cannot be healed."},
		{Name: "on_error", Values: []string{"fail", "dead-letter"}, Default: "fail",
			Description: "What happens to a row that the target cannot hold."},
		{Name: "dead_letter.max_rows", Type: abi.IntProperty, Default: "1000", Min: new(int64(1)), Max: new(int64(1_000_000)),
			Description: "How many rows one writer's epoch, or one commit, may set aside before the sink fails."},
	}
	for _, p := range PipelineProperties { // whatever an engine has accepted passes
		properties = append(properties, abi.Property{Name: p.Name, Description: engineOption})
	}
	return properties
}

// optionsFrom takes resolved properties, whose numbers are known to parse.
func optionsFrom(properties map[string]string) Options {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(properties[name], 10, 64)
		return n
	}
	return Options{
		Mode:          abi.CommitMode(properties["commit.mode"]),
		CommitTimeout: time.Duration(number("commit.timeout")) * time.Millisecond,
		RetryTimeout:  time.Duration(number("retry.timeout")) * time.Millisecond,
		BatchSize:     int(number("write.batch.size")),
		MaxBuffered:   int(number("write.task.max.size")),
		SpoolSize:     number("write.spool.size"),
		DeadLetters:   properties["on_error"] == "dead-letter",
		MaxRejected:   int(number("dead_letter.max_rows")),
	}
}

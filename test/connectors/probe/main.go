// Probe is a connector that tries out the sandbox from the inside. Its barrier runs the action that
// the property "do" names, and answers with what that action saw. It logs every other call.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type config struct {
	Do string `prop:"do"`
	// Rows is what Write does: values, encode, records, parquet, reject or reject-copy.
	Rows string `prop:"rows"`
	// OnIdle is an action for Idle.
	OnIdle  string        `prop:"on_idle"`
	IdleFor time.Duration `prop:"idle"`
	Text    string        `prop:"text"`
	Count   int           `prop:"count"`
	Address string        `prop:"address"`
	Path    string        `prop:"path"`
	To      string        `prop:"to"`
	// TLS and Options are the JSON of an abi.TLS, and of an encode.Options or an abi.Parquet.
	TLS     string `prop:"tls"`
	Options string `prop:"options"`
}

type probe struct {
	config
	schema *batch.Schema
	// seen gathers what Write saw, for the next barrier.
	seen  bytes.Buffer
	files []*os.File
}

var actions = map[string]func(p *probe, ctx context.Context) (string, error){
	"": func(p *probe, _ context.Context) (string, error) {
		defer p.seen.Reset()
		return p.seen.String(), nil
	},
	"fail": (*probe).fail, "panic": (*probe).panic, "exit": (*probe).exit, "recurse": (*probe).recurse,
	"hoard": (*probe).hoard, "spin": (*probe).spin, "sleep": (*probe).sleep, "plod": (*probe).plod,
	"clock": (*probe).clock, "random": (*probe).random, "speak": (*probe).speak,
	"encoders": (*probe).encoders, "decode": (*probe).decode, "hash": (*probe).hash, "compress": (*probe).compress,
	"echo": (*probe).echo, "listen": (*probe).listen, "deadline": (*probe).deadline, "cancel": (*probe).cancel,
	"churn": (*probe).churn, "crowd": (*probe).crowd, "upgrade": (*probe).upgrade, "post": (*probe).post,
	"read": (*probe).read, "write": (*probe).write, "mkdir": (*probe).mkdir, "list": (*probe).list,
	"rename": (*probe).rename, "remove": (*probe).remove, "edit": (*probe).edit,
	"chatter": (*probe).chatter, "grab": (*probe).grab, "fill": (*probe).fill, "bloat": (*probe).bloat, "tell": (*probe).tell,
}

func note(call string, message any) {
	text, _ := json.Marshal(message)
	slog.Info("call " + call + " " + string(text))
}

type factory struct{}

func open(call string, sink *sdk.Sink) (*probe, error) {
	note(call, sink.Sink)
	p := &probe{schema: &sink.Schema}
	return p, sink.Decode(&p.config)
}

func (factory) Validate(_ context.Context, sink *sdk.Sink) error {
	_, err := open("validate", sink)
	return err
}

func (factory) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	return open("writer", sink)
}

func (factory) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	return open("coordinator", sink)
}

func (p *probe) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	note("begin", epoch)
	return nil
}

func (p *probe) Write(ctx context.Context, rows *batch.Batch) error {
	switch p.Rows {
	case "values":
		for row := range rows.Rows {
			fmt.Fprintln(&p.seen, row.Op(), row.Values())
		}
	case "encode":
		return p.encode(rows)
	case "records":
		return p.records(rows)
	case "parquet":
		return p.parquet(ctx, rows)
	case "reject":
		return sdk.Reject(ctx, rows.Row(p.Count), "id", errors.New(p.Text))
	case "reject-copy":
		copied := batch.NewBuilder(rows.Schema())
		copied.AppendRows(rows, 0, rows.Len())
		return sdk.Reject(ctx, copied.Batch().Row(p.Count), "id", errors.New(p.Text))
	}
	return nil
}

func (p *probe) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	note("barrier", epoch)
	saw, err := actions[p.Do](p, ctx)
	return []byte(saw), err
}

func (p *probe) Commit(_ context.Context, commit abi.Commit) (abi.Committed, error) {
	note("commit", commit)
	return abi.Committed{Attempt: p.Text}, nil
}

func (p *probe) Abort(_ context.Context, abort abi.Abort) error {
	note("abort", abort)
	return nil
}

func (p *probe) Settle(context.Context) error {
	note("settle", nil)
	return nil
}

func (p *probe) Idle(ctx context.Context) error {
	note("idle", nil)
	_, err := actions[p.OnIdle](p, ctx)
	return err
}

func (p *probe) Close() error {
	note("drop", nil)
	return nil
}

func (p *probe) IdleInterval() time.Duration { return p.IdleFor }

func (p *probe) Durable() bool { return true }

func (p *probe) Changelog() bool { return true }

func (p *probe) BucketBy() []int { return []int{0} }

var _ sdk.Settler = (*probe)(nil)

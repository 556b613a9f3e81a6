package peer

import (
	"cmp"
	"context"
	"log"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
	"github.com/sinkhost/sinkhost/sdk"
)

// ServeNatively runs a natively built connector in local mode, with the manifest that MANIFEST
// names. It receives, decodes and gathers as sinkhost does, while the batch before is written, and
// has no sandbox, journal or spool.
func ServeNatively(factory sdk.Factory) {
	m, err := manifest.Load(os.Getenv("MANIFEST"))
	if err != nil {
		log.Fatal(err)
	}
	size, err := manifest.ParseSize(m.Buffer.BatchSize)
	if err != nil {
		log.Fatal("the manifest's batch size ", err)
	}
	serve(service{newReceiver: func() receiver { return &native{factory: factory, manifest: m, batchSize: int(size)} }})
}

type native struct {
	factory   sdk.Factory
	manifest  *abi.Manifest
	batchSize int

	writer      sdk.Writer
	decoder     *chunk.Decoder
	rows, spare *batch.Builder
	written     chan error // holds the result of writing spare
	epoch       abi.Epoch
}

func (*native) CheckFolder(string) error { return nil }

func (*native) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }

func (n *native) start(param *pb.SinkParam) error {
	schema, err := chunk.Schema(param.GetTableSchema())
	if err != nil {
		return err
	}
	delete(param.Properties, "connector")
	sink := &sdk.Sink{Sink: abi.Sink{Type: abi.AppendOnly, Schema: *schema, Mode: abi.Local, Role: abi.WriterRole, Timeline: randomid.New()}}
	if len(schema.Key) > 0 {
		sink.Type = abi.Upsert
	}
	if sink.Properties, err = manifest.Resolve(n.manifest.Properties, param.Properties, n); err != nil {
		return err
	}
	n.decoder, n.rows, n.spare = chunk.NewDecoder(schema), batch.NewBuilder(schema), batch.NewBuilder(schema)
	n.written = make(chan error, 1)
	n.written <- nil
	n.writer, err = n.factory.NewWriter(context.Background(), sink)
	return err
}

func (n *native) write(epoch uint64, data []byte) error {
	if n.epoch.Stage == "" {
		n.epoch = abi.Epoch{Number: epoch, Stage: randomid.New(), Mode: abi.Local}
		if err := n.writer.BeginEpoch(context.Background(), n.epoch); err != nil {
			return err
		}
	}
	if err := n.decoder.Decode(n.rows, data); err != nil || n.rows.Batch().Size() < n.batchSize {
		return err
	}
	return n.flush()
}

func (n *native) flush() error {
	err := <-n.written
	n.rows, n.spare = n.spare, n.rows
	n.rows.Truncate(0)
	go func() { n.written <- n.writer.Write(context.Background(), n.spare.Batch()) }()
	return err
}

func (n *native) checkpoint(uint64) error {
	if n.epoch.Stage == "" {
		return nil
	}
	err := cmp.Or(n.flush(), <-n.written)
	if n.written <- nil; err == nil {
		_, err = n.writer.Barrier(context.Background(), n.epoch)
	}
	n.epoch.Stage = ""
	return err
}

func (n *native) close() error { return n.writer.Close() }

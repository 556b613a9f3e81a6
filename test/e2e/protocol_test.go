package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

type request = *pb.SinkWriterStreamRequest

func param(t *testing.T, properties map[string]string) *pb.SinkParam {
	return &pb.SinkParam{SinkId: 1, SinkName: t.Name(), Properties: properties, TableSchema: chunk.TableSchema(&notes), SinkType: pb.SinkType_SINK_TYPE_APPEND_ONLY}
}

func start(p *pb.SinkParam) request {
	return &pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_Start{Start: &pb.SinkWriterStreamRequest_StartSink{SinkParam: p}}}
}

func beginEpoch(epoch uint64) request {
	return &pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_BeginEpoch_{BeginEpoch: &pb.SinkWriterStreamRequest_BeginEpoch{Epoch: epoch}}}
}

func barrier(epoch uint64, checkpoint bool) request {
	return &pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_Barrier_{Barrier: &pb.SinkWriterStreamRequest_Barrier{Epoch: epoch, IsCheckpoint: checkpoint}}}
}

// write takes a batch, chunk bytes, a JSON line, a pointer, or nil.
func write(epoch, id uint64, payload any) request {
	w := &pb.SinkWriterStreamRequest_WriteBatch{Epoch: epoch, BatchId: id}
	if rows, ok := payload.(*batch.Batch); ok {
		payload, _ = chunk.Append(nil, rows)
	}
	switch p := payload.(type) {
	case []byte:
		w.Payload = &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload_{StreamChunkPayload: &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload{BinaryData: p}}
	case string:
		w.Payload = &pb.SinkWriterStreamRequest_WriteBatch_JsonPayload{JsonPayload: &pb.JsonPayload{RowOps: []*pb.JsonPayload_RowOp{{OpType: pb.Op_INSERT, Line: p}}}}
	case int:
		w.Payload = &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkRefPointer{StreamChunkRefPointer: int64(p)}
	}
	return &pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_WriteBatch_{WriteBatch: w}}
}

// converse sends everything, half-closes, and returns the kinds of response and the stream's status.
func converse(t *testing.T, h *rig.Host, requests ...request) (responses []string, err error) {
	t.Helper()
	stream, err := pb.NewConnectorServiceClient(h.Conn()).SinkWriterStream(t.Context())
	must(t, err)
	for _, r := range requests {
		_ = stream.Send(r) // Recv has the status
	}
	_ = stream.CloseSend()
	for {
		r, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return responses, nil
		case err != nil:
			return responses, err
		case r.GetStart() != nil:
			responses = append(responses, "start")
		case r.GetCommit() != nil:
			responses = append(responses, fmt.Sprint("commit ", r.GetCommit().GetEpoch()))
		default:
			responses = append(responses, fmt.Sprint("batch ", r.GetBatch().GetEpoch(), r.GetBatch().GetBatchId()))
		}
	}
}

func TestWriterStreamFaults(t *testing.T) {
	h := ledgerHost(t)
	row := inserts(t, 1)
	whole, _ := chunk.Append(nil, row)
	other := changes(t, &batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), batch.Col("note", batch.Int64)}}, change{batch.Insert, 1, 2})
	for name, c := range map[string]struct {
		after []request // nil stands for the stream's start
		code  codes.Code
		words string
	}{
		"second start":           {[]request{nil, nil}, codes.AlreadyExists, "already"},
		"batch first":            {[]request{write(1, 0, row)}, codes.FailedPrecondition, "start"},
		"barrier first":          {[]request{barrier(1, true)}, codes.FailedPrecondition, "start"},
		"begin_epoch first":      {[]request{beginEpoch(1)}, codes.FailedPrecondition, "start"},
		"empty first":            {[]request{{}}, codes.InvalidArgument, "empty"},
		"empty later":            {[]request{nil, {}}, codes.InvalidArgument, "empty"},
		"start without a param":  {[]request{start(nil)}, codes.InvalidArgument, "sink_param"},
		"epoch again":            {[]request{nil, barrier(5, false), write(5, 0, row)}, codes.FailedPrecondition, "not above"},
		"epoch falls":            {[]request{nil, barrier(5, true), barrier(4, true)}, codes.FailedPrecondition, "not above"},
		"begun twice":            {[]request{nil, beginEpoch(5), beginEpoch(5)}, codes.FailedPrecondition, "already begun"},
		"batch of another epoch": {[]request{nil, write(5, 0, row), write(6, 1, row)}, codes.InvalidArgument, "epoch 5 is open"},
		"barrier of another":     {[]request{nil, write(5, 0, row), barrier(6, true)}, codes.InvalidArgument, "epoch 5 is open"},
		"batch id again":         {[]request{nil, write(5, 3, row), write(5, 3, row)}, codes.InvalidArgument, "batch id 3"},
		"no payload":             {[]request{nil, write(5, 0, nil)}, codes.InvalidArgument, "no payload"},
		"pointer":                {[]request{nil, write(5, 0, 4096)}, codes.InvalidArgument, "stream_chunk_ref_pointer"},
		"damaged chunk":          {[]request{nil, write(5, 0, append(whole[:len(whole)-1:len(whole)-1], 0xff))}, codes.InvalidArgument, `column "note"`},
		"another schema":         {[]request{nil, write(5, 0, other)}, codes.InvalidArgument, `column "note"`},
		"bad JSON":               {[]request{nil, write(5, 0, `{"id":"x","note":null}`)}, codes.InvalidArgument, `column "id"`},
		"delete in append-only":  {[]request{nil, write(5, 0, row), write(5, 1, changes(t, &notes, change{batch.Delete, 9, "x"}))}, codes.InvalidArgument, `row 2 that starts (id=9, note="x"): its op is Delete`},
		"too large":              {[]request{nil, write(5, 0, make([]byte, chunk.MaxMessageSize+1))}, codes.ResourceExhausted, "larger than max"},
	} {
		t.Run(name, func(t *testing.T) {
			book := rig.NewBook(t, h.Dir)
			for i := range c.after {
				if c.after[i] == nil {
					c.after[i] = start(param(t, book.Properties()))
				}
			}
			_, err := converse(t, h, c.after...)
			rig.WantStatus(t, err, c.code, c.words)
			rig.Eventually(t, "the connector is dropped", func() bool { return len(book.Calls("drop writer")) == len(book.Calls("open writer")) })
			wantIDs(t, book.Path)
		})
	}
}

func TestRefusalsAtStart(t *testing.T) {
	h := ledgerHost(t)
	for name, c := range map[string]struct {
		properties []string
		fault      string
		code       codes.Code
		words      string
	}{
		"no connector":      {[]string{"connector="}, "", codes.InvalidArgument, `"connector" is required`},
		"unknown connector": {[]string{"connector=abacus"}, "", codes.Unimplemented, `"abacus"; this host has ledger`},
		"misspelt property": {[]string{"bucket_bye=id"}, "", codes.InvalidArgument, `nearest known one is "bucket_by"`},
		"misspelt option":   {[]string{"commit_mode=local"}, "", codes.InvalidArgument, `nearest known one is "commit.mode"`},
		"bad option":        {[]string{"write.batch.size=lots"}, "", codes.InvalidArgument, `"write.batch.size"`},
		"bad key":           {[]string{"primary_key=idd"}, "", codes.InvalidArgument, `no column "idd"; the nearest is "id"`},
		"not granted":       {[]string{"path=" + h.Dir + "-beside"}, "", codes.PermissionDenied, "--allow-dir " + h.Dir + "-beside"},
		"own folder":        {[]string{"path=" + h.Data + "/journal"}, "", codes.PermissionDenied, h.Data},
		"target mismatch":   {nil, "target_mismatch", codes.FailedPrecondition, "fails in open"},
		"target away":       {nil, "retryable", codes.Unavailable, "fails in open"},
		"trap":              {nil, "panic", codes.Internal, "panic: the ledger is on fire in open"},
	} {
		t.Run(name, func(t *testing.T) {
			sink, book := ledgerSink(t, h, c.properties...)
			if c.fault != "" {
				book.Fail("open", c.fault, c.fault, c.fault)
			}
			_, err := h.Client().OpenWriter(t.Context(), sink)
			rig.WantStatus(t, err, c.code, c.words)
			_, err = h.Client().OpenCoordinator(t.Context(), sink)
			rig.WantStatus(t, err, c.code, c.words)
			verdict, err := pb.NewConnectorServiceClient(h.Conn()).ValidateSink(t.Context(), &pb.ValidateSinkRequest{SinkParam: param(t, sink.Properties)})
			must(t, err)
			rig.WantWords(t, verdict.GetError().GetErrorMessage(), c.words)
		})
	}
}

func TestValidationNamesTheGuarantee(t *testing.T) {
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}})
	weaker, err := built.Version(rig.FS, "1.0.0", func(m *abi.Manifest) { m.Name, m.Aliases, m.Guarantee = "weaker", nil, abi.AtLeastOnce })
	must(t, err)
	module := filepath.Join(t.TempDir(), "weaker.wasm")
	must(t, os.WriteFile(module, weaker, 0o644))
	h.Ask("plugin", "push", module)
	for guarantee, connector := range map[string]string{"exactly-once": "fs", "at-least-once": "weaker"} {
		properties := map[string]string{"connector": connector, "fs.path": h.Dir}
		var header metadata.MD
		verdict, err := pb.NewConnectorServiceClient(h.Conn()).ValidateSink(t.Context(), &pb.ValidateSinkRequest{SinkParam: param(t, properties)}, grpc.Header(&header))
		must(t, err)
		want(t, "the header, beside the verdict "+verdict.String(), header.Get("sinkhost-guarantee"), []string{guarantee})
	}
}

func TestEngineOptionsAreIgnored(t *testing.T) {
	h := ledgerHost(t)
	sink, _ := ledgerSink(t, h, "force_append_only=true", "snapshot=false", "sink_rate_limit=5", "commit_checkpoint_interval=10", "type=append-only")
	must(t, h.Client().Validate(t.Context(), sink))
}

func TestOnlyCheckpointsAreAnsweredAndPublished(t *testing.T) {
	h := ledgerHost(t)
	book := rig.NewBook(t, h.Dir)
	responses, err := converse(t, h, start(param(t, book.Properties())),
		write(0, 0, inserts(t, 1)), write(0, 7, inserts(t)), barrier(0, false),
		write(3, 0, inserts(t, 2)), barrier(3, true),
		barrier(4, true),
		write(1<<63+5, 9, inserts(t, 3)), barrier(1<<63+5, true),
		write(1<<63+6, 0, inserts(t, 4)), barrier(1<<63+6, false))
	must(t, err)
	want(t, "responses", responses, []string{"start", "commit 3", "commit 4", "commit 9223372036854775813"})
	wantIDs(t, book.Path, 1, 2, 3)
	want(t, "calls", book.Calls(""), []string{
		"open writer append-only",
		"begin 0 local", "write 2 rows in bucket 0", "barrier 3",
		"begin 9223372036854775813 local", "write 1 rows in bucket 0", "barrier 9223372036854775813",
		"drop writer",
	})
}

func TestBatchResponses(t *testing.T) {
	h := ledgerHost(t)
	for name, c := range map[string]struct {
		properties []string
		legacy     bool
		answered   bool
	}{
		"durable and local":     {[]string{"write_through=true"}, false, true},
		"not durable":           {nil, false, false},
		"still in the buffer":   {[]string{"write_through=true", "write.batch.size=1MiB"}, false, false},
		"coordinated":           {[]string{"write_through=true", "commit.mode=coordinated"}, false, false},
		"to a legacy client":    {[]string{"write_through=true"}, true, false},
		"for a sink with a key": {[]string{"write_through=true", "type=upsert", "primary_key=id"}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			properties := rig.With(rig.NewBook(t, h.Dir).Properties("write.batch.size=1"), c.properties...)
			requests, wanted := []request{start(param(t, properties)), write(2, 4, inserts(t, 1)), barrier(2, true)}, []string{"start", "commit 2"}
			if c.legacy {
				requests = slices.Insert(requests, 1, beginEpoch(2))
			}
			if c.answered {
				wanted = slices.Insert(wanted, 1, "batch 2 4")
			}
			responses, err := converse(t, h, requests...)
			must(t, err)
			want(t, "responses", responses, wanted)
		})
	}
}

func TestWhatVersion120Sends(t *testing.T) {
	h := ledgerHost(t)
	book := rig.NewBook(t, h.Dir)
	first := start(&pb.SinkParam{SinkId: 12, Properties: book.Properties(), TableSchema: chunk.TableSchema(&notes), SinkType: pb.SinkType_SINK_TYPE_FORCE_APPEND_ONLY})
	first.GetStart().Format = pb.SinkPayloadFormat_JSON
	responses, err := converse(t, h, first,
		beginEpoch(10), write(10, 0, `{"id":1,"note":"a"}`), barrier(10, false),
		beginEpoch(20), write(20, 1, `{"note":null,"id":2}`), barrier(20, true),
		beginEpoch(30), barrier(30, true), beginEpoch(40))
	must(t, err)
	want(t, "responses", responses, []string{"start", "commit 20", "commit 30"})
	want(t, "rows", rig.Lines(t, book.Path), []string{`{"op":"Insert","id":1,"note":"a"}`, `{"op":"Insert","id":2,"note":null}`})
}

func TestChunksFollowThePayloadSchema(t *testing.T) {
	h := ledgerHost(t)
	book := rig.NewBook(t, h.Dir)
	payload := &batch.Schema{Columns: []batch.Field{batch.Col("extra", batch.Boolean), batch.Col("id", batch.Int32)}}
	first := start(param(t, book.Properties()))
	first.GetStart().PayloadSchema = chunk.TableSchema(payload)
	_, err := converse(t, h, first, write(1, 0, changes(t, payload, change{batch.Insert, true, 4})), barrier(1, true))
	must(t, err)
	want(t, "rows", rig.Lines(t, book.Path), []string{`{"op":"Insert","extra":true,"id":4}`})
}

func TestDropRunsHoweverAStreamEnds(t *testing.T) {
	h := ledgerHost(t)
	for _, ending := range []string{"half-close", "cancel", "connection closed", "connector error"} {
		t.Run(ending, func(t *testing.T) {
			sink, book := ledgerSink(t, h, "write.batch.size=1")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c := h.Client()
			coordinator, err := c.OpenCoordinator(ctx, sink)
			must(t, err)
			w, err := c.OpenWriter(ctx, sink)
			must(t, err)
			must(t, w.Write(1, inserts(t, 1)))
			rig.Eventually(t, "the row is staged", func() bool { _, staging := rig.Files(t, book.Path); return len(staging) == 1 })
			switch ending {
			case "half-close":
				must(t, errors.Join(w.Close(), coordinator.Close()))
			case "cancel":
				cancel()
			case "connection closed":
				must(t, c.Close())
			default:
				book.Fail("barrier", "fatal")
				_, err := w.Checkpoint(1)
				rig.WantStatus(t, err, codes.Internal, "fails in barrier")
				must(t, coordinator.Close())
			}
			rig.Eventually(t, "every instance is dropped and the stage is removed", func() bool {
				return len(book.Calls("abort")) > 0 && len(book.Calls("drop")) == len(book.Calls("open"))
			})
			wantIDs(t, book.Path)
			wantStaged(t, book.Path, 0)
		})
	}
}

func TestCoordinatorStreamFaults(t *testing.T) {
	h := ledgerHost(t)
	open := &pb.SinkCoordinatorStreamRequest{Request: &pb.SinkCoordinatorStreamRequest_Start{
		Start: &pb.SinkCoordinatorStreamRequest_StartCoordinator{Param: param(t, rig.NewBook(t, h.Dir).Properties())},
	}}
	commit := &pb.SinkCoordinatorStreamRequest{Request: &pb.SinkCoordinatorStreamRequest_Commit{Commit: &pb.SinkCoordinatorStreamRequest_CommitMetadata{Epoch: 1}}}
	for words, requests := range map[string][]*pb.SinkCoordinatorStreamRequest{
		"already started": {open, open}, "must be start": {commit}, "empty": {open, {}},
	} {
		stream, err := pb.NewConnectorServiceClient(h.Conn()).SinkCoordinatorStream(t.Context())
		for _, r := range requests {
			must(t, errors.Join(err, stream.Send(r)))
		}
		for err == nil {
			_, err = stream.Recv()
		}
		rig.WantStatus(t, err, codes.InvalidArgument, words)
	}
}

func TestHealthAndReflection(t *testing.T) {
	conn := ledgerHost(t).Conn()
	for _, service := range []string{"", "connector_service.ConnectorService"} {
		health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
		must(t, err)
		want(t, "health", health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
	}
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{
		FileContainingSymbol: "connector_service.ConnectorService",
	}}))
	answer, err := stream.Recv()
	must(t, err)
	if files := answer.GetFileDescriptorResponse().GetFileDescriptorProto(); len(files) == 0 || !strings.Contains(string(files[0]), "SinkWriterStream") {
		t.Fatalf("reflection answered %v", answer)
	}
}
